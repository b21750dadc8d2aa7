# GPU generations, each from its lowest compute capability.
#
# schedule  https://forums.developer.nvidia.com/t/unix-graphics-feature-deprecation-schedule/60588
# open      https://github.com/NVIDIA/open-gpu-kernel-modules, README.md
# guide     https://docs.nvidia.com/datacenter/tesla/driver-installation-guide/
# first     `first_branch` is the branch of the first CUDA release with code for that generation
architectures:
  - {name: Kepler, since: "3.0", last_branch: 470, flavor: proprietary, source: "schedule, open"}
  - {name: Maxwell, since: "5.0", last_branch: 580, flavor: proprietary, source: "schedule, guide"}
  - {name: Pascal, since: "6.0", last_branch: 580, flavor: proprietary, source: "schedule, guide"}
  - {name: Volta, since: "7.0", last_branch: 580, flavor: proprietary, source: "schedule, guide"}
  - {name: Turing, since: "7.5", source: open}
  - {name: Ampere, since: "8.0", first_branch: 450, source: first}
  - {name: Ada, since: "8.9", first_branch: 520, source: first}
  - {name: Hopper, since: "9.0", first_branch: 520, source: first}
  - {name: Blackwell, since: "10.0", first_branch: 570, flavor: open, source: "first, guide"}
  - {name: Blackwell, since: "10.3", first_branch: 575, flavor: open, source: "first, guide"}
  - {name: Rubin, since: "10.7", first_branch: 615, flavor: open, inferred: true, source: first}
  - {name: Blackwell, since: "11.0", first_branch: 570, flavor: open, source: "first, guide"}
  - {name: Blackwell, since: "12.1", first_branch: 575, flavor: open, source: "first, guide"}

# What a compute capability allows. FlashAttention: its README (version 2 needs Ampere or newer).
features:
  - {name: BF16, since: "8.0"}
  - {name: FP8, since: "8.9"}
  - {name: FlashAttention, since: "8.0"}

# PCI device ids of vendor 10de, by chip, for GPUs that NVML cannot see. The ranges summarise
# the PCI ID Repository (https://pci-ids.ucw.cz, 2026-08-22), and agree with the ids in
# open-gpu-kernel-modules 595.45.04, src/nvidia/generated/g_nv_name_released.h.
# Chips whose numbers end in 7 or 8 have rows of their own, from that repository's edition of 2023-04-10,
# because they are taken for display cards.
pci_ids:
  - {first: "0fc0", last: "0fff", chip: GK107, capability: "3.0"}
  - {first: "1001", last: "102a", chip: GK110, capability: "3.5"}
  - {first: "102d", last: "102d", chip: GK210, capability: "3.7"}
  - {first: "102e", last: "103f", chip: GK110, capability: "3.5"}
  - {first: "1180", last: "11ff", chip: GK104/GK106, capability: "3.0"}
  - {first: "1280", last: "12ba", chip: GK208, capability: "3.5"}
  - {first: "1340", last: "13bd", chip: GM107/GM108, capability: "5.0"}
  - {first: "13be", last: "1436", chip: GM204/GM206, capability: "5.2"}
  - {first: "15c2", last: "15ff", chip: GP100, capability: "6.0"}
  - {first: "1613", last: "1676", chip: GM204, capability: "5.2"}
  - {first: "1725", last: "172f", chip: GP100, capability: "6.0"}
  - {first: "174d", last: "179c", chip: GM107/GM108, capability: "5.0"}
  - {first: "17c2", last: "17fd", chip: GM200, capability: "5.2"}
  - {first: "1b00", last: "1c7f", chip: GP10x, capability: "6.1"}
  - {first: "1c80", last: "1d56", chip: GP107/GP108, capability: "6.1"}
  - {first: "1d81", last: "1df6", chip: GV100, capability: "7.0"}
  - {first: "1e02", last: "1f7f", chip: TU10x, capability: "7.5"}
  - {first: "1f80", last: "1ff9", chip: TU117, capability: "7.5"}
  - {first: "2080", last: "20ff", chip: GA100, capability: "8.0"}
  - {first: "2182", last: "21d1", chip: TU116, capability: "7.5"}
  - {first: "2200", last: "223f", chip: GA102, capability: "8.6"}
  - {first: "2302", last: "23f0", chip: GH100, capability: "9.0"}
  - {first: "2414", last: "257f", chip: GA10x, capability: "8.6"}
  - {first: "2580", last: "25fb", chip: GA107, capability: "8.6"}
  - {first: "2681", last: "287f", chip: AD10x, capability: "8.9"}
  - {first: "2880", last: "28f8", chip: AD107, capability: "8.9"}
  - {first: "2900", last: "29f1", chip: GB100/GB102, capability: "10.0"}
  - {first: "2b85", last: "2df9", chip: GB20x, capability: "12.0"}
  - {first: "2e03", last: "2e2a", chip: GB20B, capability: "12.1"}
  - {first: "2f04", last: "2f58", chip: GB205, capability: "12.0"}
  - {first: "3000", last: "30c0", chip: GR10x, capability: "10.7"}
  - {first: "3180", last: "323e", chip: GB110/GB112, capability: "10.3"}

# The names that `--gpu` takes. Each model's capability is that of its chip in the table above.
# Where a workload's GPU is not known, it is judged on those marked `data_centre`.
# The first row of a capability represents all of them where a scheduler cannot select by brand.
models:
  - {capability: "3.7", brand: tesla, names: [K80], data_centre: true}
  - {capability: "5.2", brand: tesla, names: [M40, M60], data_centre: true}
  - {capability: "6.0", brand: tesla, names: [P100], data_centre: true}
  - {capability: "6.1", brand: tesla, names: [P40, P4], data_centre: true}
  - {capability: "6.1", brand: geforce, names: [GTX 1050, GTX 1060, GTX 1070, GTX 1080]}
  - {capability: "7.0", brand: tesla, names: [V100, V100S], data_centre: true}
  - {capability: "7.0", brand: titan, names: [TITAN V]}
  - {capability: "7.5", brand: nvidia, names: [T4, T4G], data_centre: true}
  - {capability: "7.5", brand: titan, names: [TITAN RTX]}
  - {capability: "7.5", brand: quadrortx, names: [Quadro RTX 4000, Quadro RTX 5000, Quadro RTX 6000, Quadro RTX 8000]}
  - {capability: "7.5", brand: geforce, names: [GTX 1650, GTX 1660, RTX 2060, RTX 2070, RTX 2080]}
  - {capability: "8.0", brand: nvidia, names: [A100, A800, A30], data_centre: true}
  - {capability: "8.6", brand: nvidia, names: [A10, A10G, A2, A16, A40], data_centre: true}
  - {capability: "8.6", brand: nvidiartx, names: [RTX A2000, RTX A4000, RTX A4500, RTX A5000, RTX A6000]}
  - {capability: "8.6", brand: geforce, names: [RTX 3050, RTX 3060, RTX 3070, RTX 3080, RTX 3090]}
  - {capability: "8.9", brand: nvidia, names: [L4, L20, L40, L40S], data_centre: true}
  - {capability: "8.9", brand: nvidiartx, names: [RTX 2000 Ada, RTX 4000 Ada, RTX 5000 Ada, RTX 6000 Ada]}
  - {capability: "8.9", brand: geforce, names: [RTX 4060, RTX 4070, RTX 4080, RTX 4090]}
  - {capability: "9.0", brand: nvidia, names: [H100, H200, H800, H20, GH200], data_centre: true}
  - {capability: "10.0", brand: nvidia, names: [B200, B100, GB200], data_centre: true}
  - {capability: "10.3", brand: nvidia, names: [B300, GB300], data_centre: true}
  - {capability: "12.0", brand: nvidiartx, names: [RTX PRO 6000], data_centre: true}
  - {capability: "12.0", brand: nvidiartx, names: [RTX PRO 5000, RTX PRO 4500, RTX PRO 4000]}
  - {capability: "12.0", brand: geforce, names: [RTX 5050, RTX 5060, RTX 5070, RTX 5080, RTX 5090]}
  - {capability: "12.1", brand: nvidiartx, names: [GB10]}
