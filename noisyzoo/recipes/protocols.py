"""Protocols: the network, schedule, augmentation and noise of each benchmark, whatever the method."""

from dataclasses import replace

from noisyzoo.core.settings import Settings

FOCI = Settings(
    protocol="foci",
    noise="pair:0.4",
    model="densenet25",
    epochs=100,
    batch_size=128,
    lr=0.1,
    nesterov=True,
    milestones=(50, 75),
    lr_decay=0.2,
)
FOCI_SYMMETRIC = Settings(
    protocol="foci_symmetric",
    noise="symmetric:0.4",
    model="preact_resnet18",
    crop_padding=4,
    flip=True,
    epochs=300,
    batch_size=128,
    lr=0.1,
    weight_decay=1e-4,
    milestones=(100, 250),
)
COMPLEMENTARY = Settings(
    protocol="complementary",
    noise="uniform:0.4",
    model="preact_resnet18",
    crop_padding=4,
    flip=True,
    epochs=300,
    batch_size=100,
    lr=0.02,
    milestones=(200,),
)
COSINE = replace(
    COMPLEMENTARY,
    protocol="cosine",
    epochs=200,
    batch_size=256,
    lr=0.2,
    nesterov=True,
    schedule="cosine",
    milestones=(),
    lr_warmup=0.03,
)
CLOTHING1M = Settings(
    protocol="clothing1m",
    samples_per_class=35_000,
    model="resnet50.tv_in1k",
    pretrained=True,
    image_size=224,
    resize=256,
    flip=True,
    epochs=20,
    batch_size=32,
    lr=0.002,
    weight_decay=1e-3,
    milestones=(5, 10, 15),
)
DIGITS = Settings(
    protocol="digits", noise="symmetric:0.4", image_size=8, epochs=40, batch_size=64, lr=0.02, milestones=(30,)
)
FINETUNE = Settings(
    protocol="finetune",
    model="resnet50.a1_in1k",
    pretrained=True,
    image_size=224,
    resize=256,
    flip=True,
    epochs=15,
    batch_size=32,
    optimizer="adamw",
    lr=3e-4,
    weight_decay=0.05,
    schedule="cosine",
    lr_warmup=0.1,
)
FROZEN = Settings(
    protocol="frozen",
    noise="pair:0.4",
    model="vit_small_patch14_dinov2.lvd142m",
    pretrained=True,
    frozen=True,
    image_size=168,
    epochs=20,
    batch_size=512,
    optimizer="adamw",
    lr=1e-3,
    weight_decay=0.05,
    schedule="cosine",
    lr_warmup=0.03,
    precision="fp32",
    compile="off",
)
_FROZEN_ON_REAL_NOISE = replace(FROZEN, noise="none")
_FROZEN_ON_PHOTOS = replace(_FROZEN_ON_REAL_NOISE, image_size=224, batch_size=64)  # the features that `fit` caches


def _at_64_pixels(protocol: Settings, noise: str | None = None) -> Settings:
    model_args = {"first_stride": 2} if protocol.model == "preact_resnet18" else {}
    padding = 2 * protocol.crop_padding
    return replace(protocol, image_size=64, crop_padding=padding, model_args=model_args, noise=noise or protocol.noise)


_CIFAR = [COMPLEMENTARY, FOCI, FOCI_SYMMETRIC, COSINE]
_SHORTER = [replace(COMPLEMENTARY, epochs=200, milestones=(100,), noise="uniform:0.5"), *_CIFAR[1:]]

# A method whose own protocol is not among a benchmark's takes the first.
PROTOCOLS: dict[str, dict[str, Settings]] = {
    dataset: {protocol.protocol: replace(protocol, dataset=dataset) for protocol in protocols}
    for dataset, protocols in {
        "digits": [DIGITS, replace(FROZEN, noise=DIGITS.noise, batch_size=64)],
        "cifar10": [*_CIFAR, FROZEN],
        "cifar100": [*_CIFAR, FROZEN],
        "tiny_imagenet": [*(_at_64_pixels(protocol) for protocol in _SHORTER), replace(FROZEN, image_size=112)],
        "animal10n": [*(_at_64_pixels(protocol, noise="none") for protocol in _SHORTER), _FROZEN_ON_REAL_NOISE],
        "clothing1m": [CLOTHING1M, replace(_FROZEN_ON_REAL_NOISE, samples_per_class=CLOTHING1M.samples_per_class)],
        "custom": [_FROZEN_ON_PHOTOS, FINETUNE, *(replace(protocol, noise="none") for protocol in _CIFAR)],
    }.items()
}
