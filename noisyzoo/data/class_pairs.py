"""Which class `asymmetric` noise sends each class to."""

from noisyzoo.core.errors import NoisyzooError

CIFAR10_FLIPS = {"truck": "automobile", "bird": "airplane", "deer": "horse", "cat": "dog", "dog": "cat"}
CIFAR100_SUPERCLASSES = (
    "beaver dolphin otter seal whale",
    "aquarium_fish flatfish ray shark trout",
    "orchid poppy rose sunflower tulip",
    "bottle bowl can cup plate",
    "apple mushroom orange pear sweet_pepper",
    "clock keyboard lamp telephone television",
    "bed chair couch table wardrobe",
    "bee beetle butterfly caterpillar cockroach",
    "bear leopard lion tiger wolf",
    "bridge castle house road skyscraper",
    "cloud forest mountain plain sea",
    "camel cattle chimpanzee elephant kangaroo",
    "fox porcupine possum raccoon skunk",
    "crab lobster snail spider worm",
    "baby boy girl man woman",
    "crocodile dinosaur lizard snake turtle",
    "hamster mouse rabbit shrew squirrel",
    "maple_tree oak_tree palm_tree pine_tree willow_tree",
    "bicycle bus motorcycle pickup_truck train",
    "lawn_mower rocket streetcar tank tractor",
)
CIFAR100_FLIPS = {
    name: group[(position + 1) % len(group)]
    for group in map(str.split, CIFAR100_SUPERCLASSES)
    for position, name in enumerate(group)
}


def similar_classes(class_names: tuple[str, ...]) -> list[int]:
    for flips in (CIFAR100_FLIPS, CIFAR10_FLIPS):
        if {*flips, *flips.values()} <= set(class_names):
            return [class_names.index(flips.get(name, name)) for name in class_names]
    raise NoisyzooError("asymmetric noise is defined for the classes of CIFAR-10 and CIFAR-100 only. Use pair noise.")
