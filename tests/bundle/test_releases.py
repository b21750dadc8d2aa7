"""Parts of one of NVIDIA's libraries that come from several releases."""

import pytest

from cudafloor.bundle.libraries.releases import mixed_releases
from cudafloor.bundle.sources.path_to_gpu import path_to_gpu
from cudafloor.facts.package import MixedLibrary
from cudafloor.knowledge.tables import builtin_tables
from tests.support.roots import program

SITE = "/opt/venv/lib/python3.11/site-packages"
CUBLAS = f"{SITE}/nvidia/cublas/lib/libcublas.so.12"
LT = "/usr/lib/libcublasLt.so.12.4.5.8"


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ([CUBLAS, LT], {"cuBLAS": ("12.4.5", "12.8.4")}),
        ([CUBLAS, "/usr/lib/libcublasLt.so.12"], {"cuBLAS": ("12.4.5", "12.8.4")}),
        (["/conda/targets/x86_64-linux/lib/libcublas.so.12", LT], {"cuBLAS": ("12.4.5", "12.9.1")}),
        (
            [f"{SITE}/tensorrt_libs/libnvinfer.so.10", "/usr/lib/libnvinfer_plugin.so.10.3.0"],
            {"TensorRT": ("10.3.0", "10.9.0")},
        ),
        ([CUBLAS, "/usr/lib/libcublasLt.so.12.8.4.7"], {}),
        ([CUBLAS, "/usr/lib/libcublasLt.so.13.1.0.3"], {}),
        ([f"{SITE}/torch/lib/libcublas.so.12", LT], {}),
        ([CUBLAS, f"{SITE}/other.libs/libcublasLt-0a1b2c3d.so.12.4.5.8"], {}),
        (["/usr/lib/libcufft.so.11.3.3.83", "/usr/lib/libcufftMp.so.11.2.6"], {}),
        (["/a/libnccl.so.2.25.1", "/b/libnccl.so.2.27.3"], {}),
    ],
)
def test_only_parts_of_one_major_are_compared(root, paths, expected):
    root.file(f"{SITE}/nvidia_cublas_cu12-12.8.4.1.dist-info/METADATA", b"")
    root.file(f"{SITE}/tensorrt_cu12_libs-10.9.0.34.dist-info/METADATA", b"")
    root.file("/conda/conda-meta/libcublas-12.9.1.4-h676940d_1.json", b"")
    root.file(LT, b"")
    root.link("/usr/lib/libcublasLt.so.12", LT)
    assert {each.name: each.versions for each in mixed_releases(root.index(), builtin_tables(), paths)} == expected


def test_cudnn_keeps_its_own_key(root):
    mapped = [LT, "/a/libcublas.so.12.8.4.1", "/a/libcudnn.so.9.1.0", "/b/libcudnn_ops.so.9.2.0"]
    path = path_to_gpu(root.index(), builtin_tables(), [program("app", mapped=mapped)])
    assert path.mixed == (MixedLibrary("cuBLAS", ("12.4.5", "12.8.4")),)
    assert path.mixed_cudnn == ("9.1.0", "9.2.0")
