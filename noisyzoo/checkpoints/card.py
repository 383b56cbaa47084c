"""The README.md of a run folder, which is also its model card on the Hub."""

import json
import re
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from noisyzoo.checkpoints.substitute import Substitute

REPO_PLACEHOLDER = "PATH/TO/THIS/FOLDER"
RESULT_ROWS = {
    "test_accuracy": ("Test accuracy, last epoch", "{:.2f}%"),
    "test_accuracy_last10": ("Test accuracy, mean of the last ten epochs", "{:.2f}%"),
    "leaked_test_photos": ("Test images that were not counted, being copies of training images", "{:,}"),
    "holdout_accuracy": ("Agreement with held-out labels, which may be wrong", "{:.2f}%"),
    "realised_noise": ("Wrong training labels", "{:.1%}"),
    "estimated_noise": ("Wrong training labels, estimated", "{:.1%}"),
    "suspect_precision": ("Precision of the suspect labels", "{:.3f}"),
    "suspect_recall": ("Recall of the suspect labels", "{:.3f}"),
    "train_samples": ("Training images", "{:,}"),
    "accuracy_of": ("Accuracy is that of", "{}"),
    "seconds": ("Training time", "{:,.0f} s"),
    "hardware": ("Hardware", "{}"),
}
MAX_CLASSES_LISTED = 200


def as_text(text: str) -> str:
    """Character references keep a user's text from becoming Markdown or HTML."""
    return re.sub(r"[^\w ,()%-]|_", lambda match: f"&#{ord(match[0])};", text)


def _snippet(config: dict[str, Any]) -> str:
    """It opens an image as `noisyzoo predict` does."""
    scaling = []
    if grey_range := config.get("grey_range"):
        black, white = grey_range
        scaling = [
            'if image.mode[0] in "IF":  # grey, with more than 8 bits',
            f"    values = numpy.nan_to_num(numpy.array(image, float), nan={black})",
            f"    levels = (values - {black}) * (256 / {white - black})",
            '    image = Image.fromarray(levels.clip(0, 255).astype("uint8"))',
        ]
    lines = [
        f"import noisyzoo, {'numpy, ' * bool(scaling)}timm",
        "from PIL import Image, ImageOps",
        "",
        f'model = noisyzoo.create_model("{REPO_PLACEHOLDER}")',
        "transform = timm.data.create_transform(**timm.data.resolve_data_config(model=model))",
        "",
        'image = ImageOps.exif_transpose(Image.open("photo.jpg"))  # phones store photos sideways',
        *scaling,
        'image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")',
        "probabilities = model(transform(image)[None])[0].softmax(0)",
        'label = model.pretrained_cfg["label_names"][probabilities.argmax()]',
    ]
    return "\n".join(["```python", *lines, "```"])


def model_card(config: dict[str, Any], results: dict[str, Any]) -> str:
    recipe, classes = config["recipe"], config["label_names"]
    name, dataset, noise = recipe["name"], recipe.get("dataset", "custom"), recipe.get("noise", "none")
    substitute, measured = Substitute.of(config), []
    own_images = "other images" if substitute else "its owner's images"
    if results.get("test_accuracy") is not None:
        accuracy = round(float(results["test_accuracy"]), 2)
        measured = [
            EvalResult(
                "image-classification",
                dataset,
                dataset,
                "accuracy",
                accuracy,
                dataset_config=noise,
                dataset_split="test",
            )
        ]
    metadata = ModelCardData(
        model_name=name,
        library_name="timm",
        pipeline_tag="image-classification",
        tags=["noisyzoo", "noisy-labels"],
        license="cc-by-nc-4.0" if noise.startswith("human") else None,
        eval_results=measured or None,
    )
    rows = [
        f"| {label} | {form.format(results[key])} |"
        for key, (label, form) in RESULT_ROWS.items()
        if results.get(key) is not None
    ]
    listed = ", ".join(map(as_text, classes[:MAX_CLASSES_LISTED])) + ", …" * (len(classes) > MAX_CLASSES_LISTED)
    sections = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# {name}",
        substitute.notice if substitute else "",
        f"A `{config['architecture']}` image classifier, trained by noisyzoo with `{recipe.get('method')}` on "
        + (own_images if dataset == "custom" else f"`{dataset}`")
        + ("." if noise == "none" else f", with `{noise}` label noise."),
        "The labels are CIFAR-N's (Wei et al., 2022), given by Mechanical Turk workers and licensed CC BY-NC 4.0, "
        "for non-commercial use." * noise.startswith("human"),
        "The labels were audited first, and it learnt from the corrected ones." * ("strays" in results),
        "## Results",
        "\n".join(["| Measure | Value |", "|---|---|", *rows]),
        "![Training curves](curves.png)",
        "## Use",
        _snippet(config),
        "## Classes",
        f"In order: {listed}",
        "## Recipe",
        f"```json\n{json.dumps(recipe, indent=2)}\n```",
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
