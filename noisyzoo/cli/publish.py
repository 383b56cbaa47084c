import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from noisyzoo.cli.options import Private
from noisyzoo.core.errors import NoisyzooError


def publish(
    run: Annotated[Path, Argument(help="A finished run folder.")],
    repo_id: Annotated[str, Argument(metavar="ORG/NAME")],
    private: Private = False,
    dry_run: Annotated[bool, Option("--dry-run", help="List what would be uploaded, and contact nobody.")] = False,
) -> None:
    """Publish a run's weights, card, results and curves to the Hugging Face Hub."""
    from noisyzoo.checkpoints.publish import files_to_publish

    repo_id = repo_id.removeprefix("hf-hub:")
    files = files_to_publish(run, repo_id)
    if not dry_run:
        upload(run, repo_id, private)
        return
    print(f"Would upload to {repo_id} ({'private' if private else 'public'}):")
    for name, content in files.items():
        print(f"  {name:<20}{len(content) if isinstance(content, bytes) else content.stat().st_size:>14,} bytes")


def upload(run: Path, repo_id: str, private: bool) -> None:
    from noisyzoo.checkpoints import publish as hub

    try:
        address = hub.publish(run, repo_id, private=private)
    except NoisyzooError as error:
        retry = shlex.join(["noisyzoo", "publish", str(run), repo_id, *["--private"] * private])
        raise NoisyzooError(f"{error}\nThe run is whole. Retry with:\n  {retry}") from error
    print(f'Published {address}. Load it with noisyzoo.create_model("hf-hub:{repo_id}").')
