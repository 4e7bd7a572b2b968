"""Each family on a tiny random config, against transformers' own pre- and post-processing."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers as tf
from torch.nn import functional as F
from transformers.models.zoedepth import image_processing_pil_zoedepth

import crispdepth
from crispdepth import Camera, CrispdepthError
from crispdepth.models.checkpoint import Checkpoint
from crispdepth.runtime.openvino_session import OpenVinoSession

SMALL = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 1, "image_size": 64}
LEVELS = {"out_indices": [1, 2, 3, 4], "reshape_hidden_states": False}
NECK = {"neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
SQUARE = {"size": {"height": 64, "width": 64}}


def depth_anything(**settings):
    backbone = tf.Dinov2Config(**SMALL, **LEVELS)
    config = tf.DepthAnythingConfig(
        backbone_config=backbone, reassemble_hidden_size=16, **NECK, **settings
    )
    return config, tf.DPTImageProcessorPil(**SQUARE, keep_aspect_ratio=True, ensure_multiple_of=14)


def dpt():
    config = tf.DPTConfig(**SMALL, **NECK, intermediate_size=16, backbone_out_indices=[0, 1, 2, 3])
    return config, tf.DPTImageProcessorPil(**SQUARE)


def dpt_on_dino():
    config = tf.DPTConfig(backbone_config=tf.Dinov2Config(**SMALL, **LEVELS), **NECK)
    return config, tf.DPTImageProcessorPil(do_resize=False, do_pad=True, size_divisor=14)


def glpn():
    config = tf.GLPNConfig(
        hidden_sizes=[8] * 4, depths=[1] * 4, num_attention_heads=[1] * 4, decoder_hidden_size=8
    )
    return config, tf.GLPNImageProcessorPil()


def zoedepth():
    backbone = tf.Dinov2Config(**SMALL, **LEVELS, patch_size=16)
    config = tf.ZoeDepthConfig(
        backbone_config=backbone, **NECK, bottleneck_features=8, bin_embedding_dim=8
    )
    return config, tf.ZoeDepthImageProcessorPil(**SQUARE, ensure_multiple_of=32)


def depth_pro(use_fov_model=True):
    encoder = {"model_type": "dinov2", **SMALL, "image_size": 32, "patch_size": 8}
    config = tf.DepthProConfig(
        **{f"{name}_model_config": dict(encoder) for name in ("image", "patch", "fov")},
        patch_size=32,
        fusion_hidden_size=8,
        intermediate_hook_ids=[1],
        intermediate_feature_dims=[8],
        scaled_images_ratios=[0.5, 1],
        scaled_images_overlap_ratios=[0.0, 0.25],
        scaled_images_feature_dims=[8, 8],
        merge_padding_value=0,
        num_fov_head_layers=1,
        use_fov_model=use_fov_model,
    )
    return config, None


def save(folder, config, processor):
    torch.manual_seed(0)
    network = tf.AutoModelForDepthEstimation.from_config(config).eval()
    for layer in network.modules():
        if isinstance(layer, torch.nn.Conv2d | torch.nn.ConvTranspose2d):
            layer.reset_parameters()
            if layer.out_channels == 1:  # above the last ReLU
                torch.nn.init.constant_(layer.bias, 1)
    network.save_pretrained(folder)
    if processor is not None:
        processor.save_pretrained(folder)
    return network


def resized(maps, size, **_):
    return F.interpolate(maps[None], size, mode="bicubic")[0]


def assert_same_map(ours, theirs):
    """Ours enlarges bilinearly and theirs bicubically, so they are close and not equal."""
    assert np.abs(ours - theirs).mean() < 0.3 * np.abs(theirs - theirs.mean()).mean()


@pytest.mark.parametrize(
    ("family", "kind"),
    [
        (depth_anything, "disparity"),
        (lambda: depth_anything(depth_estimation_type="metric", max_depth=20), "metric"),
        (dpt, "disparity"),
        (glpn, "metric"),
        (zoedepth, "metric"),
    ],
)
def test_a_family_matches_its_own_processing(tmp_path, photo, monkeypatch, family, kind):
    """But for ZoeDepth's padding, which inflates its metres."""
    torchvision = SimpleNamespace(resize=resized, InterpolationMode=SimpleNamespace(BICUBIC=None))
    monkeypatch.setattr(image_processing_pil_zoedepth, "tvF", torchvision, raising=False)
    config, processor = family()
    network = save(tmp_path, config, processor)
    processor.do_pad = False
    found = network(**processor(photo, return_tensors="pt"))
    theirs = processor.post_process_depth_estimation(found, [photo.shape[:2]])[0]["predicted_depth"]
    model = crispdepth.load(tmp_path)
    ours = model.predict(photo, refiner="none")
    assert ours.kind == model.kind == kind
    assert_same_map(ours.values, theirs.detach().numpy())
    assert ours.values.max() <= found.predicted_depth.max() + 1e-6
    for shape in ((1, 1), (3, 1001)):
        depth = model.predict(np.zeros((*shape, 3), np.uint8))
        assert depth.valid.sum() == shape[0] * shape[1]


@pytest.mark.parametrize("family", [depth_anything, dpt, glpn, zoedepth])
def test_the_tuned_runtime_agrees_with_torch_at_any_size(tmp_path, photo, family, monkeypatch):
    save(tmp_path, *family())
    plain, _ = (crispdepth.load(tmp_path, runtime=name) for name in ("torch", "tuned"))
    monkeypatch.delattr(Checkpoint, "network")  # a second load needs only the cache
    tuned = crispdepth.load(tmp_path, runtime="tuned")
    for pixels, factor in ((photo, 1), (np.rot90(photo)[:70], 1.5)):
        ours, theirs = (
            model.at_resolution(factor)(pixels, None, "none").values for model in (tuned, plain)
        )
        assert_same_map(ours, theirs)
        assert len(np.unique(ours)) > 0.3 * len(np.unique(theirs))


def test_a_network_that_disagrees_stays_in_torch(tmp_path, photo, monkeypatch, caplog):
    save(tmp_path, *dpt())
    monkeypatch.setenv("CRISPDEPTH_CACHE", str(tmp_path / "cache"))
    run = OpenVinoSession.__call__
    monkeypatch.setattr(
        OpenVinoSession,
        "__call__",
        lambda self, **inputs: {"depth": 1.1 * run(self, **inputs)["depth"]},
    )
    models = [crispdepth.load(tmp_path, runtime=name) for name in ("torch", "tuned", "tuned")]
    expected, *others = (model(photo, refiner="none").values for model in models)
    np.testing.assert_array_equal(others, [expected] * 2)
    assert caplog.text.count("runs in torch") == 1


def test_a_size_that_the_trace_cannot_take_runs_in_torch(tmp_path, photo):
    save(tmp_path, *dpt_on_dino())
    models = [crispdepth.load(tmp_path, kind="metric", runtime=name) for name in ("tuned", "torch")]
    for rows, columns in ((70, 84), (70, 98), (80, 112)):
        assert_same_map(*(model(photo[:rows, :columns], None, "none").values for model in models))


def test_a_batch_gives_what_single_photos_do(tmp_path, photo):
    save(tmp_path, *depth_anything())
    model, photos = crispdepth.load(tmp_path), [photo, photo[::-1], photo[:, :50]]
    for depth, pixels in zip(model.predict_photos(photos, None, "none"), photos, strict=True):
        np.testing.assert_allclose(depth, model(pixels, refiner="none"), rtol=1e-4)


@pytest.mark.parametrize("family", [depth_anything, dpt, glpn, zoedepth])
def test_a_family_runs_at_another_resolution(tmp_path, photo, family):
    save(tmp_path, *family())
    model, widths = crispdepth.load(tmp_path), []
    model.session.graph.network.register_forward_pre_hook(
        lambda _, __, given: widths.append(given["pixel_values"].shape[3]), with_kwargs=True
    )
    for each in (model.at_resolution(2), model):
        assert each.predict(photo).values.shape == photo.shape[:2]
    assert 1.7 < widths[0] / widths[1] < 2.4


def test_dpt_on_dino_is_metric_by_name_or_by_option_and_loses_its_padding(tmp_path, photo):
    config, processor = dpt_on_dino()
    found = save(tmp_path / "mine", config, processor)(**processor(photo, return_tensors="pt"))
    with pytest.raises(CrispdepthError, match="--model-kind"):
        crispdepth.load(tmp_path / "mine")
    ours = crispdepth.load(tmp_path / "mine", kind="metric").predict(photo, refiner="none")
    assert_same_map(
        ours.values, resized(found.predicted_depth.detach(), (84, 126))[0, 2:82, 3:123].numpy()
    )
    assert crispdepth.load((tmp_path / "mine").rename(tmp_path / "dpt-dinov2-nyu")).kind == "metric"


def test_depth_pro_gives_metres_for_the_given_or_predicted_lens(tmp_path, photo):
    network = save(tmp_path, *depth_pro())
    batch = F.interpolate(
        torch.from_numpy(photo).permute(2, 0, 1)[None] / 127.5 - 1, (64, 64), mode="bilinear"
    )
    with torch.no_grad():
        found = network(batch)
    canonical = F.interpolate(found.predicted_depth[None], (80, 120), mode="bilinear")[0, 0].numpy()
    model = crispdepth.load(tmp_path)
    given, own = model.predict(photo, Camera(300), "none"), model.predict(photo, refiner="none")
    np.testing.assert_allclose(given.values, 300 / (120 * canonical), rtol=1e-4)
    np.testing.assert_allclose(own.values, own.camera.fx / (120 * canonical), rtol=1e-4)
    assert (own.kind, own.camera.source) == ("metric", "predicted")
    assert own.camera.fx == pytest.approx(
        60 / np.tan(np.radians(found.field_of_view.clamp_min(1).item()) / 2)
    )


def test_depth_pro_with_no_lens_is_relative(tmp_path, photo):
    save(tmp_path, *depth_pro(use_fov_model=False))
    model = crispdepth.load(tmp_path)
    assert (model.predict(photo, refiner="none").kind, model.predict(photo, Camera(99)).kind) == (
        "relative",
        "metric",
    )


def test_a_folder_without_processor_settings_works(tmp_path, photo):
    save(tmp_path, depth_anything()[0], None)
    assert crispdepth.load(tmp_path).predict(photo, refiner="none").values.std() > 0


def test_other_and_partial_models_are_refused(tiny_trunk, tmp_path):
    with pytest.raises(CrispdepthError, match="model type dinov2"):
        crispdepth.load(tiny_trunk)
    tf.DPTModel(dpt()[0]).save_pretrained(tmp_path)
    with pytest.raises(CrispdepthError, match="no whole depth model"):
        crispdepth.load(tmp_path)


def test_a_checkpoints_code_never_runs(tmp_path, photo):
    save(tmp_path, *depth_anything())
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    for name in ("config.json", "preprocessor_config.json"):
        settings = json.loads((tmp_path / name).read_text())
        automatic = "AutoConfig", "AutoModelForDepthEstimation", "AutoImageProcessor"
        (tmp_path / name).write_text(
            json.dumps({**settings, "auto_map": dict.fromkeys(automatic, "custom.Thing")})
        )
    crispdepth.load(tmp_path).predict(photo, refiner="none")
    assert not (tmp_path / "ran").exists()


def test_a_wrapped_function_keeps_its_holes_and_cannot_change_the_photo(photo):
    def function(pixels):
        pixels[:] = 0
        return [[0, 2], [2, 2]]

    depth = crispdepth.wrap(function, "metric").predict(photo, refiner="none")
    np.testing.assert_allclose(
        depth.values, np.kron([[np.nan, 2], [2, 2]], np.ones((40, 60))), rtol=1e-6
    )
    assert photo.any()
    with pytest.raises(CrispdepthError, match="H×W"):
        crispdepth.wrap(lambda pixels: pixels, "metric").predict(photo, refiner="none")
