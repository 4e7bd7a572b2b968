import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from crispdepth import CrispdepthError, Depth, read_depth, to_metres
from crispdepth.data.points import read_points

TRUTH = np.geomspace(1, 9, 600).reshape(20, 30)


@given(
    st.integers(0, 999), st.sampled_from([5, 10, 200]), st.sampled_from(["relative", "disparity"])
)
def test_a_fifth_of_the_points_may_be_wrong(seed, count, kind):
    rng = np.random.default_rng(seed)
    y, x = np.divmod(rng.choice(600, count, replace=False), 30)
    metres = TRUTH[y, x]
    metres[: count // 5] *= rng.choice([0.1, 0.5, 2, 10], count // 5)
    depth = Depth(3 * TRUTH if kind == "relative" else 7 / TRUTH - 2, kind)
    found = to_metres(depth, np.stack([x, y, metres], 1))
    assert found.kind == "metric"
    np.testing.assert_allclose(found.values, TRUTH, rtol=1e-3)


def test_many_points_correct_the_shape_too():
    found = to_metres(Depth(1 / (1 / TRUTH + 0.3), "relative"), Depth(TRUTH, "metric"))
    np.testing.assert_allclose(found.values, TRUTH, rtol=1e-3)


def test_holes_stay_and_the_far_end_stays_finite():
    found = to_metres(Depth([[3, 2, 0, np.nan]], "disparity"), [(0, 0, 1), (1, 0, 2)]).values
    np.testing.assert_array_equal(found, [[1, 2, 200, np.nan]])


@pytest.mark.parametrize(
    "text",
    [
        "1,2,3.5\n4,5,6",
        "x,y,metres\r\n1, 2, 3.5\r\n\r\n4,5,6\r\n",
        "\ufeffKitchen;;\nX;Y;Meters\n;;\n1;2;3,5\n4;5;6",
        "Kitchen\n1  2 3.5\n4 5 6\n",
        "name\tdepth\ty\tx\ndoor\t3,5\t2\t1\nwall\t6\t5\t4",
    ],
)
def test_files_as_people_type_them(tmp_path, text):
    (tmp_path / "p.csv").write_bytes(text.encode())
    assert read_points(tmp_path / "p.csv", (20, 30)).tolist() == [[1, 2, 3.5], [4, 5, 6]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x,y,metres\n", "no row"),
        ("1,2,3\n1,2", "row 2: has 2 cells"),
        ("1,2,3,5", "has 4 cells"),
        ("1,2,3m\n4,5,6", "row 1: metres is a number"),
        ("x,y,mm\n1,2,3000", "no column named metres"),
        ("2,25,3", "outside the 30×20"),
        ("1\t2\t3,5\n1.200\t2\t3", "row 2: x '1.200' is ambiguous"),
        ("1,2,0", "no positive distance"),
    ],
)
def test_faults_are_named(tmp_path, text, cause):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(CrispdepthError, match=cause):
        read_points(tmp_path / "p.csv", (20, 30))


def test_disparity_needs_two_points():
    with pytest.raises(CrispdepthError, match="two points"):
        to_metres(Depth(1 / TRUTH, "disparity"), [(0, 0, 1)])


def test_the_command_takes_a_smaller_sparse_map(cli, tiny_models, tmp_path, photo):
    Image.fromarray(photo[:, :100].repeat(3, 0).repeat(3, 1)).save(tmp_path / "a.png")
    sparse = np.zeros((80, 100), np.uint16)
    sparse[10, 20] = 2500
    Image.fromarray(sparse).save(tmp_path / "lidar.png")
    command = (
        "predict",
        tmp_path / "a.png",
        "--model",
        tiny_models.relative,
        "--points",
        tmp_path / "lidar.png",
    )
    cli(*command, "-o", tmp_path / "a_mm.png", fails="--scale")
    cli(*command, "-o", tmp_path / "a_mm.png", "--scale", 1000)
    assert read_depth(tmp_path / "a_mm.png").values[31, 61] == 2.5
