import os
import subprocess
import tracemalloc

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given
from hypothesis import strategies as st

from cudafloor.bundle.errors import Malformed
from cudafloor.bundle.files.node import Blob
from cudafloor.bundle.parsers import text
from cudafloor.bundle.parsers.fatbin import built_with, gpu_code
from cudafloor.bundle.parsers.ld_cache import ld_cache
from cudafloor.bundle.parsers.linkage import linkage
from cudafloor.bundle.parsers.nvidia_binaries import compat_note, tool_release
from tests.support import downloads, needs
from tests.support.binaries import compat_libcuda, container, library
from tests.support.roots import read_path

PARSERS = (gpu_code, built_with, linkage, compat_note, tool_release, ld_cache, text.shebang, text.python_literals)
VALID = [
    library(container("sm_80", "compute_80"), container("sm_90a", compression="zstd"), needed=["libnvJitLink.so.12"]),
    library(container("sm_80", compression="lz4"), **{".rodata": b"Cuda compilation tools, release 13.1"}),
    compat_libcuda("13.0", [570]),
]
KERNEL = "__global__ void k(int *p) { *p = 1; }\nint main() { k<<<1, 1>>>(0); }\n"


def parse(parser, data):
    descriptor = os.memfd_create("sample")
    try:
        return parser(Blob(descriptor, os.write(descriptor, data)))
    finally:
        os.close(descriptor)


def targets(*containers):
    return [str(target) for target in parse(gpu_code, library(*containers)).cubin]


def test_an_architecture_in_few_containers_is_no_support():
    assert targets(*[container("sm_80", "sm_90")] * 20, container("sm_80", "sm_89", "sm_90")) == ["sm_80", "sm_90"]


def test_many_containers_are_not_all_held_in_memory():
    data = library(container("sm_80", "sm_90") * 20_000)
    tracemalloc.start()
    found, (_, peak) = parse(gpu_code, data), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (list(map(str, found.cubin)), peak < 2_000_000) == (["sm_80", "sm_90"], True)


def test_many_special_kernels_do_not_hide_the_general_ones():
    assert targets(*[container("sm_90a")] * 20, container("sm_75", "sm_90a")) == ["sm_75", "sm_90a"]


@pytest.mark.parametrize("target", ["compute_90", "compute_90a", "compute_120f"])
def test_ptx_has_its_version_whatever_its_suffix(target):
    assert str(parse(gpu_code, library(container(target, isa=(9, 1)))).ptx_isa) == "9.1"


def test_padding_between_containers_is_skipped():
    assert targets(container("sm_80") + bytes(24), container("sm_90") + bytes(40)) == ["sm_80", "sm_90"]


@pytest.mark.parametrize(
    "fatbin", [b"x" * 64, container("sm_80")[:-8], container("sm_80") + b"junk" * 8, container("sm_1")]
)
def test_anything_unexpected_is_not_known(fatbin):
    assert parse(gpu_code, library(fatbin)).damaged


@st.composite
def damaged(draw):
    data = bytearray(draw(st.sampled_from(VALID)))
    places = st.integers(0, 63) | st.integers(64 + 8192, len(data) - 1)  # all but the filler
    values = st.binary(min_size=1, max_size=8) | st.sampled_from([b"\xff" * 8, bytes(8), b"\xff\xff\xff\x7f"])
    for place, value in draw(st.lists(st.tuples(places, values), min_size=1, max_size=6)):
        data[place : place + len(value)] = value
    return bytes(data[: draw(st.just(len(data)) | places)])


@given(damaged() | st.binary().map(b"glibc-ld.so.cache1.1".__add__))
def test_damaged_input_gives_facts_or_is_malformed(data):
    for parser in PARSERS:
        try:
            first = parse(parser, data)
        except Malformed:
            assert parser is not gpu_code
        else:
            assert parse(parser, data) == first


def test_linkage_agrees_with_pyelftools():
    path = os.path.realpath(needs.program("git"))
    with open(path, "rb") as file:
        needed = [tag.needed for tag in ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
        assert list(linkage(Blob(file.fileno(), os.path.getsize(path))).needed) == needed != []


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "cuda", "code", "compression"),
    [
        ("-gencode arch=compute_80,code=[sm_80,compute_80]", "13.0", ["sm_80", "compute_80"], "none"),
        ("-gencode arch=compute_75,code=compute_75", "13", ["compute_75"], "zstd"),
        (
            "-gencode arch=compute_90a,code=sm_90a -Xfatbin -compress-all --compress-mode=size",
            "13.0",
            ["sm_90a"],
            "zstd",
        ),
        (
            "-gencode arch=compute_100f,code=sm_100f -Xfatbin -compress-all --compress-mode=speed",
            "13.0",
            ["sm_100f"],
            "lz4",
        ),
    ],
)
def test_what_real_nvcc_builds_with_a_static_runtime(tmp_path, flags, cuda, code, compression):
    needs.program("g++")
    nvcc = downloads.nvcc()
    (tmp_path / "k.cu").write_text(KERNEL)
    subprocess.run([nvcc, "k.cu", "-o", "app", f"-L{nvcc.parents[1]}/lib", *flags.split()], cwd=tmp_path, check=True)
    found = read_path(str(tmp_path / "app"))
    (kernels,) = found.kernels
    assert (str(found.cuda), list(map(str, kernels.cubin + kernels.ptx)), kernels.compression) == (
        cuda,
        code,
        compression,
    )
    assert str(kernels.ptx_isa) == ("9.0" if kernels.ptx else "None")
