import pytest

from cudafloor.inputs.errors import InputError
from tests.image.layouts import Symlink, torch
from tests.support.binaries import compiled, container, library

SITE = "opt/site"
BASE = torch(SITE, "13.0")


def test_a_new_tag_on_an_old_base_is_read_only_for_its_new_layers(layout, read):
    base = layout.layer(BASE)
    read(layout.image(base, {"a": "1"}, base))
    assert read.layers == [1, 2]
    layout.blob(base).unlink()
    assert str(read(layout.image(base, {"a": "2"})).cuda) == "13.0"
    assert read.layers == [2]


def test_a_file_that_only_a_link_names_costs_one_more_reading(layout, read):
    texts = {f"store/{cuda}": f"__version__ = '2.9.0'\ncuda = '{cuda}'\n" for cuda in ("12.8", "13.0")}
    base = layout.layer(BASE | texts)
    images = {
        cuda: layout.image(base, {f"{SITE}/torch/version.py": Symlink(f"/store/{cuda}")}, name=cuda)
        for cuda in ("12.8", "13.0")
    }
    for cuda, layers in [("12.8", [1, 2, 1]), ("13.0", [2, 1]), ("12.8", []), ("13.0", [])]:
        assert (str(read(images[cuda]).cuda), read.layers) == (cuda, layers)


@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:5000], lambda data: b"x" * len(data)])
def test_a_damaged_entry_is_read_again(layout, read, damage):
    first = read(image := layout.image(BASE))
    (entry,) = read.cached()
    entry.write_bytes(damage(entry.read_bytes()))
    assert (read(image), read.layers) == (first, [1])


@pytest.mark.parametrize("compression", [None, "gzip", "zstd"])
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-30] + b"x" * 30, "does not match its digest"),
        (lambda data: data[:20] + b"x" * 30 + data[50:], "does not match its digest"),
        (lambda data: data[:100], "ends after 100 of"),
        (lambda data: data + b"\0", "longer than"),
    ],
)
def test_a_wrong_layer_is_an_error_and_poisons_nothing(layout, read, compression, damage, message):
    image = layout.image(layer := layout.layer(BASE, compression))
    whole = layout.blob(layer).read_bytes()
    layout.blob(layer).write_bytes(damage(whole))
    with pytest.raises(InputError, match=f"layer 1 of 1 .{layer['digest'][:19]}.: it.*{message}"):
        read(image)
    assert read.cached() == []
    layout.blob(layer).write_bytes(whole)
    assert str(read(image).cuda) == "13.0"


def test_packages_of_every_kind_cost_one_reading(layout, read):
    gpu_code = library(container("sm_90"), needed=["libcublas.so.12"])
    site = "opt/env/lib/python3.11/site-packages"
    files = {
        "opt/env/conda-meta/gromacs-2026.3-h1_0.json": '{"files": ["lib/libgromacs.so"]}',
        "opt/env/lib/libgromacs.so": gpu_code,
        f"{site}/mine-1.0.dist-info/direct_url.json": '{"dir_info": {"editable": true}, "url": "file:///src"}',
        "src/mine/_C.so": gpu_code,
        f"{site}/other-1.0.dist-info/RECORD": "other/_C.so,,\n",
        f"{site}/other-1.0.dist-info/METADATA": "Requires-Dist: nvidia-cublas-cu12\n",
        f"{site}/other/_C.so": gpu_code,
        f"{site}/nvidia/cublas/lib/libcublas.so.12": library(),
    }
    found = read(layout.image(files))
    assert {each.name: bool(each.missing) for each in found.packages} == {"gromacs": True, "mine": True, "other": False}
    assert read.layers == [1]


def test_no_secret_is_kept(layout, read):
    files = {"app/.env": "KEY=hunter2", "app/version.py": "key = 'hunter2'", "etc/passwd": "root:hunter2:0:0::/root:"}
    files[f"{SITE}/mine-1.0.dist-info/direct_url.json"] = '{"url": "https://me:hunter2@git.example/mine"}'
    files[f"{SITE}/mine-1.0.dist-info/METADATA"] = "Requires-Dist: lib @ https://me:hunter2@git.example/lib"
    found = read(layout.image(BASE | files, Env=["TOKEN=hunter2"], Cmd=["train", "--token=hunter2"]))
    (entry,) = read.cached()
    assert b"hunter2" not in entry.read_bytes() + repr(found).encode()


def test_symbols_are_looked_up_without_reading_a_layer_again(layout, read):
    name = "_ZN3c104cuda9SetDeviceEa"
    core = compiled("sm_90", source="void torch_other() {}", flags=["-Wl,-soname,libtorch_cuda.so"])
    extension = compiled("sm_90", source=f"void {name}(); void *p = {name};", needed=["libtorch_cuda.so"])
    ops = {"site/ops/_C.so": extension, "site/ops-1.0.dist-info/RECORD": f"ops/_C.so,,{len(extension)}\n"}
    image = layout.image(torch("site", "12.8") | {"site/torch/lib/libtorch_cuda.so": core}, ops)
    for layers in ([1, 2], []):
        assert [symbol.name for each in read(image).packages for symbol in each.missing_symbols] == [name]
        assert sorted(read.layers) == layers
