"""The tables of MODEL_CARD.md, generated from the catalogue."""

from collections.abc import Sequence

from noisyzoo.checkpoints.catalogue import Checkpoint
from noisyzoo.reports.tables import markdown_table, with_generated_part


def with_current_tables(card: str, records: Sequence[Checkpoint]) -> str:
    records = sorted(records, key=lambda record: record.name)
    heads = markdown_table(
        ["Checkpoint", "Noise", "Test accuracy"],
        [[f"`{r.name}`", f"`{r.noise}`", f"{r.accuracy:.2f}"] for r in records if r.frozen and not r.substitute],
    )
    from_scratch = markdown_table(
        ["Checkpoint", "Noise", "Test accuracy", "Paper, under its own protocol"],
        [
            [f"`{r.name}`", f"`{r.noise}`", f"{r.accuracy:.2f}", r.paper_accuracy or "no figure"]
            for r in records
            if not (r.frozen or r.substitute)
        ],
    )
    origins = markdown_table(
        ["Checkpoint", "Trained on", "Commit", "Location", "SHA-256 starts"],
        [[f"`{r.name}`", r.hardware, f"`{r.commit}`", r.location, f"`{r.sha256[:12]}`"] for r in records],
    )
    departures = [
        f"- `{record.name}`: " + ", ".join(f"`{key}` {values}" for key, values in record.departures.items())
        for record in records
        if record.departures
    ]
    if departures:
        departures.insert(0, "These depart from their recipe's protocol, whose values are in brackets:\n")
    substitutes = [f"- {r.describe().replace(r.name, f'`{r.name}`', 1)}" for r in records if r.substitute]
    parts = ["### Heads on DINOv2-small", heads, "### Networks trained from scratch", from_scratch]
    parts += [
        "\n".join(departures),
        "### Substitutes" * bool(substitutes),
        "\n".join(substitutes),
        "### Origins",
        origins,
    ]
    return with_generated_part(card, "recipes/bundle.py", "\n\n".join(filter(None, parts)))
