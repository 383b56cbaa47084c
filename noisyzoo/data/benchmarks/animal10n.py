from pathlib import Path

from noisyzoo.core.errors import NoisyzooError
from noisyzoo.data.benchmarks.base import Benchmark, Labelled, register_benchmark
from noisyzoo.data.images import IMAGE_SUFFIXES
from noisyzoo.data.photos import Photos
from noisyzoo.data.walk import image_names


@register_benchmark("animal10n")
class Animal10N(Benchmark):
    title = "ANIMAL-10N"
    num_classes = 10
    class_names = (
        *("cat", "lynx", "wolf", "coyote", "cheetah"),
        *("jaguar", "chimpanzee", "orangutan", "hamster", "guinea pig"),
    )
    size = 64
    folders = ("animal10n", "animal-10n", "Animal10N", "ANIMAL-10N")
    real_noise_rate = 0.08
    instructions = "Request the raw images at dm.kaist.ac.kr/datasets/animal-10n, and unpack training/ and testing/."

    def is_official(self, folder: Path) -> bool:
        return any(path.suffix.lower() in IMAGE_SUFFIXES for path in (folder / "training").glob("*_*"))

    def read(self, folder: Path, train: bool) -> Photos:
        def split(part: str) -> Labelled:
            names = image_names(folder / part, folder)
            labels = [Path(name).name.partition("_")[0] for name in names]
            if not names:
                raise NoisyzooError(f"{folder / part} holds no images. {self.instructions}")
            for name, label in zip(names, labels, strict=True):
                if label not in tuple("0123456789"):
                    raise NoisyzooError(f"{folder / name} does not start with a label from 0 to 9 and an underscore.")
            return [*zip(names, map(int, labels), strict=True)]

        return self.from_files(folder, self.class_names, split("training") if train else [], split("testing"))
