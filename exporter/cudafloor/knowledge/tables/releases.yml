# One row for each CUDA release: the driver branch that supports all of it, the lowest driver
# that runs it at all (through minor-version compatibility, from CUDA 11.1), the PTX ISA that
# its driver can compile, and the oldest GPU that it has code for.
#
# release-notes  https://docs.nvidia.com/cuda/cuda-toolkit-release-notes/index.html
# minor-version  https://docs.nvidia.com/deploy/cuda-compatibility/minor-version-compatibility.html
# redist-620     https://developer.download.nvidia.com/compute/nvidia-driver/redist/redistrib_620.70.06.json
# PTX versions: cuda-bindings 13.5.1, cuda/bindings/utils/_ptx_utils.py.
# Oldest GPUs: nvrtcGetSupportedArchs of NVRTC 11.7 to 13.5.
cuda:
  - {version: "10.0", branch: 410, floor: "410.48", ptx_isa: "6.3", oldest_gpu: "3.0", source: release-notes}
  - {version: "10.1", branch: 418, floor: "418.39", ptx_isa: "6.4", oldest_gpu: "3.0", source: release-notes}
  - {version: "10.2", branch: 440, floor: "440.33", ptx_isa: "6.5", oldest_gpu: "3.0", source: release-notes}
  - {version: "11.0", branch: 450, floor: "450.36.06", ptx_isa: "7.0", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.1", branch: 455, floor: "450.80.02", ptx_isa: "7.1", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.2", branch: 460, floor: "450.80.02", ptx_isa: "7.2", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.3", branch: 465, floor: "450.80.02", ptx_isa: "7.3", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.4", branch: 470, floor: "450.80.02", ptx_isa: "7.4", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.5", branch: 495, floor: "450.80.02", ptx_isa: "7.5", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.6", branch: 510, floor: "450.80.02", ptx_isa: "7.6", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.7", branch: 515, floor: "450.80.02", ptx_isa: "7.7", oldest_gpu: "3.5", source: release-notes}
  - {version: "11.8", branch: 520, floor: "450.80.02", ptx_isa: "7.8", oldest_gpu: "3.5", source: release-notes}
  - {version: "12.0", branch: 525, floor: "525.60.13", ptx_isa: "8.0", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.1", branch: 530, floor: "525.60.13", ptx_isa: "8.1", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.2", branch: 535, floor: "525.60.13", ptx_isa: "8.2", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.3", branch: 545, floor: "525.60.13", ptx_isa: "8.3", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.4", branch: 550, floor: "525.60.13", ptx_isa: "8.4", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.5", branch: 555, floor: "525.60.13", ptx_isa: "8.5", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.6", branch: 560, floor: "525.60.13", ptx_isa: "8.5", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.7", branch: 565, floor: "525.60.13", ptx_isa: "8.6", oldest_gpu: "5.0", source: inferred}
  - {version: "12.8", branch: 570, floor: "525.60.13", ptx_isa: "8.7", oldest_gpu: "5.0", source: release-notes}
  - {version: "12.9", branch: 575, floor: "525.60.13", ptx_isa: "8.8", oldest_gpu: "5.0", source: release-notes}
  - {version: "13.0", branch: 580, floor: "580", ptx_isa: "9.0", oldest_gpu: "7.5", source: release-notes}
  - {version: "13.1", branch: 590, floor: "580", ptx_isa: "9.1", oldest_gpu: "7.5", source: release-notes}
  - {version: "13.2", branch: 595, floor: "580", ptx_isa: "9.2", oldest_gpu: "7.5", source: release-notes}
  - {version: "13.3", branch: 610, floor: "580", ptx_isa: "9.3", oldest_gpu: "7.5", source: release-notes}
  - {version: "13.4", branch: 615, floor: "580", ptx_isa: "9.4", oldest_gpu: "7.5", source: release-notes}
  - {version: "13.5", branch: 620, floor: "580", ptx_isa: "9.5", oldest_gpu: "7.5", source: redist-620}

# One row for each driver branch. Where NVIDIA names only a month, the date is its last day.
#
# lifecycle       https://docs.nvidia.com/datacenter/tesla/drivers/620/supported-drivers-and-cuda-toolkit-versions.html
#                 and the same page for 615
# endoflife.date  https://github.com/endoflife-date/endoflife.date, products/nvidia-driver.md
branches:
  - {branch: 450, type: lts, end_of_life: "2023-07-01", source: endoflife.date}
  - {branch: 460, type: production, end_of_life: "2022-01-01", source: endoflife.date}
  - {branch: 470, type: lts, end_of_life: "2024-07-20", source: endoflife.date}
  - {branch: 495, type: new_feature, end_of_life: "2022-10-12", source: endoflife.date}
  - {branch: 510, type: production, end_of_life: "2023-01-01", source: endoflife.date}
  - {branch: 515, type: production, end_of_life: "2023-05-01", source: endoflife.date}
  - {branch: 520, type: new_feature, end_of_life: "2023-10-01", source: endoflife.date}
  - {branch: 525, type: production, end_of_life: "2023-12-01", source: endoflife.date}
  - {branch: 530, type: new_feature, end_of_life: "2023-06-24", source: endoflife.date}
  - {branch: 535, type: lts, end_of_life: "2026-06-30", source: lifecycle}
  - {branch: 545, type: new_feature, end_of_life: "2024-10-01", source: endoflife.date}
  - {branch: 550, type: production, end_of_life: "2025-04-17", source: endoflife.date}
  - {branch: 555, type: new_feature, end_of_life: "2025-06-01", source: endoflife.date}
  - {branch: 560, type: production, end_of_life: "2025-08-22", source: endoflife.date}
  - {branch: 565, type: production, end_of_life: "2025-10-01", source: endoflife.date}
  - {branch: 570, type: production, end_of_life: "2026-01-27", source: endoflife.date}
  - {branch: 575, type: new_feature, end_of_life: "2026-06-03", source: endoflife.date}
  - {branch: 580, type: lts, end_of_life: "2028-06-30", source: lifecycle}
  - {branch: 590, type: new_feature, end_of_life: "2026-12-22", source: endoflife.date}
  - {branch: 595, type: production, end_of_life: "2027-03-31", source: lifecycle}
  - {branch: 610, type: new_feature, end_of_life: "2026-08-31", source: lifecycle}
  - {branch: 615, type: new_feature, source: inferred}
  - {branch: 620, type: lts, end_of_life: "2029-09-30", source: lifecycle}

# The oldest Linux driver for each version of NVENC's interface.
nvenc:
  - {api: "12.0", driver: "520", source: &nvenc "The system requirements of NVIDIA's Video Codec SDK, by branch"}
  - {api: "12.1", driver: "530", source: *nvenc}
  - {api: "12.2", driver: "550", source: *nvenc}
  - {api: "13.0", driver: "570", source: "https://github.com/HandBrake/HandBrake/pull/6599"}
  - {api: "13.1", driver: "610", source: "https://github.com/papi-ux/polaris/pull/657"}
