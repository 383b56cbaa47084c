from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noisyzoo.cli.options import Private


def publish(
    run: Annotated[Path, Argument(help="A finished run folder.")],
    repo_id: Annotated[str, Argument(metavar="ORG/NAME")],
    private: Private = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be uploaded, and contact nobody.")] = False,
) -> None:
    """Publish a run's weights, card, results and curves to the Hugging Face Hub."""
    from noisyzoo.checkpoints import publish as hub
    from noisyzoo.checkpoints.format import read_config

    repo_id = repo_id.removeprefix("hf-hub:")
    if not dry_run:
        print(hub.publish(run, repo_id, private=private))
        return
    files, hidden = (
        hub.files_to_publish(run, repo_id),
        hub.is_private(read_config(run)["recipe"].get("dataset", "custom"), private),
    )
    print(f"Would upload to {repo_id} ({'private' if hidden else 'public'}):")
    for name, content in files.items():
        print(f"  {name:<20}{len(content) if isinstance(content, bytes) else content.stat().st_size:>14,} bytes")
