# Driver releases that NVIDIA lists as broken, under a condition that a node shows. The ranges may be wider than listed.
#
# drivers   the releases; or `before`, for every earlier release of that one's branch
# when      mig: a GPU is in MIG mode. mixed_mig: and another is not. accounting: a GPU has accounting mode on
# flavor    only with that kernel module
# min_gpus  only with at least that many GPUs
defects:
  - name: mixed-mig-pending
    drivers: ["570.124.06", "570.133.20", "570.148.08", "570.158.01"]
    when: mixed_mig
    problem: GPU pods stay Pending on a node that has both MIG slices and whole GPUs
    fix: Use 570.172.08 or newer, or put all of the node's GPUs into the same MIG mode.
    source: https://github.com/NVIDIA/gpu-operator/issues/1361, and the GPU Operator's release notes for 25.3

  - name: accounting-null-pointer
    before: "570.133.20"
    when: accounting
    problem: the kernel module can dereference a null pointer while GPU accounting is on
    fix: Use 570.133.20 or newer, or run `nvidia-smi --accounting-mode=0`.
    source: https://docs.nvidia.com/datacenter/tesla/tesla-release-notes-570-133-20/

  # Only the open module has HMM. NVIDIA gives no count of GPUs, so eight is our reading of "a large number".
  - name: mig-with-hmm
    drivers: ["535.216.03"]
    when: mig
    flavor: open
    min_gpus: 8
    problem: the UVM module may fail to start where MIG and HMM are both used with many large GPUs
    fix: Load nvidia-uvm with uvm_disable_hmm=1, or use another release.
    source: https://docs.nvidia.com/datacenter/tesla/tesla-release-notes-535-216-03/

# Releases of a library, from `since` until `fixed_in`, that fail on GPUs of these compute capabilities.
library_defects:
  - name: nccl-shared-memory-on-sm120
    library: nccl
    since: "2.25"
    fixed_in: "2.26.2"
    capabilities: ["12.0"]
    min_gpus: 2
    problem: it asks for more shared memory than that GPU has, and collectives fail with an unhandled CUDA error
    source: https://github.com/NVIDIA/nccl/issues/1637 and https://github.com/NVIDIA/nccl-tests/issues/287
