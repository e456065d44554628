"""Where things live, relative to the workspace, which is always the current folder."""

from pathlib import Path

PARAMS = Path("params.yaml")
ARTIFACTS = Path("artifacts")

# DVC deletes a stage's outputs before it runs, so whatever must outlive a run is kept apart.
STATE = Path(".sure")
REGISTRY = STATE / "registry"
CALIBRATIONS = STATE / "calibrations"
GATES = STATE / "gates"
METRICS = STATE / "metrics"
KFP = STATE / "kfp"
TRAIN_JOBS = STATE / "train-jobs"
HISTORY = STATE / "history"
CACHE = STATE / "cache"
FEATURES = CACHE / "features"
CHECKPOINTS = CACHE / "checkpoints"
ANSWERS = CACHE / "answers.db"
DOWNLOADS = CACHE / "downloads"
MODELS = CACHE / "models"
