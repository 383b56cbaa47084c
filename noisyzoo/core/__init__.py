"""What every other part uses: errors, files, settings, registries, devices and processes."""
