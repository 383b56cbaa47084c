import pytest
import timm
import torch
from helpers import python

import noisyzoo


@pytest.mark.parametrize(
    ("name", "classes", "parameters"),
    [("densenet25", 10, 362_242), ("densenet25", 100, 386_452), ("preact_resnet18", 10, 11_171_274)],
)
def test_published_parameter_counts(name, classes, parameters):
    assert sum(each.numel() for each in noisyzoo.create_model(name, num_classes=classes).parameters()) == parameters


@pytest.mark.parametrize("name", noisyzoo.list_models())
def test_timms_interface_at_32_and_64_pixels(name):
    model = timm.create_model(name, num_classes=7, in_chans=1).eval()
    assert [model(torch.randn(2, 1, size, size)).shape for size in (32, 64)] == [(2, 7)] * 2
    assert isinstance(model.get_submodule(model.pretrained_cfg["first_conv"]), torch.nn.Conv2d)
    model.reset_classifier(0)
    assert model(torch.randn(1, 1, 32, 32)).shape == (1, model.num_features)


def test_densenet_standardises_each_image():
    model, images = noisyzoo.create_model("densenet25").eval(), torch.randn(2, 3, 16, 16)
    torch.testing.assert_close(model(images), model(5 * images + 3))
    assert model(torch.ones(1, 3, 16, 16)).isfinite().all()


@pytest.mark.parametrize("raw_shortcut", [False, True])
def test_what_the_identity_shortcut_of_preact_resnet18_carries(raw_shortcut):
    block = noisyzoo.create_model("preact_resnet18", raw_shortcut=raw_shortcut).features[3]
    torch.nn.init.zeros_(block.residual[-1].weight)
    features = torch.randn(2, 64, 4, 4)
    activated = torch.nn.functional.batch_norm(features, None, None, training=True).relu()
    torch.testing.assert_close(block(features), features if raw_shortcut else activated)


def test_names():
    assert noisyzoo.create_model("resnet18", num_classes=3).fc.out_features == 3
    assert noisyzoo.list_models("dense*") == ["densenet25"]
    with pytest.raises(noisyzoo.NoisyzooError, match="Did you mean 'preact_resnet18'"):
        noisyzoo.create_model("preact_resnet8")
    with pytest.raises(noisyzoo.NoisyzooError, match="no pretrained weights"):
        noisyzoo.create_model("small_cnn", pretrained=True)


def test_the_command_line_imports_no_torch_and_timm_still_learns_the_models():
    script = "import sys, noisyzoo.cli; assert 'torch' not in sys.modules; import timm; timm.create_model('small_cnn')"
    assert python("-c", script).returncode == 0
