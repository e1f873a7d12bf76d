# NVIDIA's MLPerf v0.7 Mask R-CNN, in its container under Slurm.
# See docs/benchmarks/nvidia-maskrcnn.md.
version: 1
name: maskrcnn
organization: nvidia

require:
  variables:
    CONFIG: the submission's config_<system>.sh
    CONT: the container's image, as a .sif file
    DATADIR: the folder that holds coco2017
  paths: ["{env.CONT}", "{env.DATADIR}/coco2017/models/R-50.pkl"]
  versions:
    apptainer: [apptainer, --version]
    torch: {command: [python, -c, "import torch; print(torch.__version__)"], container: true}
source: "{env.CONFIG}"

options:
  nnodes: "{env.DGXNNODES}"
  nproc-per-node: "{env.DGXNGPU}"
  pmi: none
trials: "{env.NEXP}"
clear-caches: "{env.CLEAR_CACHES}"
time-limit: "{env.WALLTIME}"
score: {benchmark: maskrcnn}

# For what the config leaves unset.
defaults:
  NEXP: 5
  CLEAR_CACHES: 1
  EXTRA_PARAMS: ""
  EXTRA_CONFIG: ""

container: [apptainer, exec, --nv, --writable-tmpfs, --pwd, /workspace/object_detection,
            --bind, "{env.DATADIR}:/data", --bind, "{env.DATADIR}/coco2017:/coco",
            --bind, "{trial_dir}:/results", "{env.CONT}"]
command: [python, -u, tools/train_mlperf.py, "{words.EXTRA_PARAMS}",
          --config-file, configs/e2e_mask_rcnn_R_50_FPN_1x.yaml, DTYPE, float16,
          PATHS_CATALOG, maskrcnn_benchmark/config/paths_catalog_dbcluster.py,
          MODEL.WEIGHT, /coco/models/R-50.pkl, DISABLE_REDUCED_LOGGING, "True",
          OUTPUT_DIR, /results, "{words.EXTRA_CONFIG}"]
