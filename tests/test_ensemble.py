"""What is scored is what is saved, where a method's result is two networks."""

import pytest
import timm
import torch
from helpers import TINY, finish, run_recipe, tiny_trainer

import noisyzoo
from noisyzoo.models.ensemble import joined
from noisyzoo.recipes import get_recipe


def test_an_ensemble_is_scored_saved_and_loaded_as_the_mean_of_its_logits(tmp_path, cli, hub):
    results = run_recipe(get_recipe("elr_plus_digits", TINY | {"epochs": 2}), tmp_path, device="cpu", quiet=True)
    assert results["accuracy_of"] == "the ensemble of 2 networks"
    first, second = finish(tiny_trainer("elr_plus", epochs=2)).networks.eval()
    images = torch.randn(5, 3, 8, 8)
    assert cli("publish", tmp_path, "zoo/pair")[0] == 0
    for model in (noisyzoo.create_model(tmp_path), timm.create_model("hf-hub:zoo/pair", pretrained=True).eval()):
        torch.testing.assert_close(model(images), (first(images) + second(images)) / 2)
    assert f"{results['test_accuracy']:.2f}" in cli("evaluate", tmp_path)[1]
    assert noisyzoo.create_model(tmp_path, num_classes=3)(images).shape == (5, 3)


@pytest.mark.parametrize("ensemble", [False, True])
def test_the_option_decides_what_is_scored(ensemble):
    trainer = tiny_trainer("dividemix", ensemble=ensemble)
    scored, first, second = (next(trainer.predict(trainer.inputs["test"], network=k)) for k in (None, 0, 1))
    torch.testing.assert_close(scored, (first + second) / 2 if ensemble else first)


def test_two_heads_become_one_head():
    heads, features = [torch.nn.Linear(5, 3) for _ in range(2)], torch.randn(4, 5)
    assert isinstance(joined(heads), torch.nn.Linear)
    torch.testing.assert_close(joined(heads)(features), (heads[0](features) + heads[1](features)) / 2)
