"""Fine-tuning runs that the first release left unfinished go on as they began: same network, split and labels."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.core.files import read_json
from noisyzoo.core.settings import INCIDENTAL, Settings
from noisyzoo.data.dataset import ImageData
from noisyzoo.data.user.photos import UserData
from noisyzoo.fitting.holdout import with_holdout
from noisyzoo.runs.folder import RunFolder


def stopped_settings(folder: RunFolder, arguments: Mapping[str, Any], overrides: Mapping[str, Any]) -> Settings | None:
    """The recorded settings, if the folder holds such a run. What the command spells out must agree with them."""
    record = read_json(identity) if (identity := folder.state / "run.json").is_file() and folder.holds_work else None
    if not isinstance(record, dict) or record.get("format_version") != 1:
        return None
    try:
        settings = Settings(**{name: value for name, value in record["recipe"].items() if name != "name"})
    except (KeyError, TypeError, AttributeError) as error:
        raise NoisyzooError(f"{identity} is damaged: {error}") from error
    asked = {name: value for name, value in arguments.items() if value is not None}
    asked |= {key.rpartition(".")[2]: value for key, value in overrides.items()}
    for name, value in json.loads(json.dumps(asked, default=str)).items():
        recorded = [each[name] for each in (record["recipe"], settings.options, settings.model_args) if name in each]
        if name not in INCIDENTAL and value not in recorded:
            raise NoisyzooError(
                f"{folder.path} holds another run: {name} was {recorded[0] if recorded else 'not set'}, is now {value}."
                " Repeat its command exactly, or choose another folder with --out."
            )
    return replace(settings, **{name: value for name, value in asked.items() if name in INCIDENTAL})


def stopped_data(photos: UserData, settings: Settings) -> ImageData:
    split = with_holdout(photos, photos.first_copy, settings.seed, largest_group=1)
    return split.image_data(settings.resize or settings.image_size)
