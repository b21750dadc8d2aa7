import pytest

from tests.support.binaries import elf, library
from tests.support.roots import program


def nvjitlink(minor):
    return library(soname="libnvJitLink.so.12", symbols=[f"__nvJitLinkCreate_12_{m}" for m in range(minor + 1)])


@pytest.mark.parametrize(
    ("torch", "path", "loaded"),
    [("2.5.1", "", "12.4"), ("2.5.1", "/usr/local/cuda/lib64", "12.1"), ("2.6.0", "/usr/local/cuda/lib64", "12.4")],
)
def test_a_toolkit_on_the_path_shadows_the_wheel_unless_torch_loads_its_own_first(root, torch, path, loaded):
    site = root.venv("/opt/app")
    root.torch(site, "12.4", torch)
    caller = library(
        needed=["libnvJitLink.so.12"], runpath="$ORIGIN/../../nvjitlink/lib", symbols=["__nvJitLinkCreate_12_4"]
    )
    root.file(f"{site}/nvidia/cusparse/lib/libcusparse.so.12", caller)
    root.file(f"{site}/nvidia/nvjitlink/lib/libnvJitLink.so.12", nvjitlink(4))
    root.file("/usr/local/cuda/lib64/libnvJitLink.so.12", nvjitlink(1))
    root.package(site, "nvidia_cuda_nvrtc_cu12", "12.6.85")
    found = root.read(program("/opt/app/bin/python", LD_LIBRARY_PATH=path)).nvjitlink
    assert (str(found.version), str(found.needed), str(found.nvrtc)) == (loaded, "12.4", "12.6")
    assert found.shadowed_by == (path if loaded == "12.1" else None)


def test_tritons_variables_override_its_assemblers(root):
    def ptxas(release):
        return elf({".rodata": f"Cuda compilation tools, release {release}, V{release}.1".encode()})

    site = root.venv("/opt/app")
    root.torch(site, "12.8")
    tools = {
        "triton/backends/nvidia/bin/ptxas": ptxas("12.9"),
        "triton/backends/nvidia/bin/ptxas-blackwell": ptxas("13.3"),
    }
    root.package(site, "triton", "3.8.0", tools)
    root.file("/opt/ptxas", ptxas("12.8"))
    assert str(root.read().triton.ptxas_blackwell) == "13.3"
    assert str(root.read(program(TRITON_PTXAS_BLACKWELL_PATH="/opt/ptxas")).triton.ptxas_blackwell) == "12.8"
