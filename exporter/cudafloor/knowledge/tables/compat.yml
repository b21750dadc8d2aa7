# Which host branches a forward-compatibility library accepts, where its own ELF note is missing.
#
# listed    the complete list for that release: any other branch fails
# matrix    marked C in NVIDIA's matrix, which drops branches as they age, so absence proves nothing
# disputed  NVIDIA's sources disagree
#
# matrix  https://docs.nvidia.com/deploy/cuda-compatibility/forward-compatibility.html (CUDA 13.4 edition)
# image   NVIDIA_REQUIRE_CUDA of that release's nvidia/cuda image
# note    .note.cuda.fwd_compatibility of libcuda 575.57.08, 590.48.01 and 595.45.04
# ngc     release notes of NVIDIA's framework containers
compat:
  - {cuda: "11.8", listed: [450, 470, 510, 515], source: image}
  - {cuda: "12.3", matrix: [535], source: matrix}
  - {cuda: "12.4", listed: [470, 525, 535], matrix: [535], source: "image, matrix"}
  - {cuda: "12.5", matrix: [535], source: matrix}
  - {cuda: "12.6", matrix: [535], source: matrix}
  - {cuda: "12.8", listed: [470, 535, 550, 565], matrix: [535], disputed: [525, 560], source: "image, matrix, ngc"}
  - {cuda: "12.9", listed: [535, 550, 560, 565, 570], matrix: [535, 570], source: "note, matrix"}
  - {cuda: "13.0", listed: [535, 550, 565, 570, 575], matrix: [535, 570], source: "image, matrix"}
  - {cuda: "13.1", listed: [535, 550, 570, 575, 580], matrix: [535, 570, 580], source: "note, matrix"}
  - {cuda: "13.2", listed: [535, 570, 580, 590], matrix: [535, 570, 580, 590], source: "note, matrix"}
  - {cuda: "13.3", matrix: [535, 570, 580, 590, 595], disputed: [550, 565], source: "matrix, image"}
  - {cuda: "13.4", matrix: [535, 570, 580, 590, 595, 610], source: matrix}

# Branches that no library of that major accepts: those that NVIDIA's framework containers
# exclude by name, and the rest of those older than R535, which no list for CUDA 13 holds.
compat_never:
  - major: 13
    branches: [410, 418, 440, 450, 455, 460, 465, 470, 495, 510, 515, 520, 525, 530, 545, 555, 560]
    source: "ngc, image, note"

# Brands that the ELF note's "device" list leaves out.
compat_ineligible_brands: [geforce, geforcertx, titan, titanrtx]
