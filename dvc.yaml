# `resolve` reads params.yaml and pins a plan for each later stage, holding only that stage's settings.
# So a stage reruns when its own plan or its inputs change, and at no other time.
#
# To keep `dvc dag` readable, no stage lists an input that another of its inputs already stands for: each output's
# manifest has the digests of what it was made from. For the same reason, `resolve` lists only the first plan.
vars:
  # Finds the command in an environment that is not activated, too. With `exec`, no shell stands between DVC and a
  # stage that is stopping.
  - sure: exec env PATH="$PATH:.venv/bin" sure stage

stages:
  resolve:
    cmd: ${sure} resolve
    always_changed: true
    params:
      - params.yaml:
    outs:
      - artifacts/resolve/curate.json: {cache: false}  # DVC would otherwise put a .gitignore among the plans.
  curate:
    cmd: ${sure} curate
    deps: [artifacts/resolve/curate.json]
    outs: [artifacts/curate]
  annotate:
    cmd: ${sure} annotate
    deps: [artifacts/resolve/annotate.json, artifacts/curate/data]
    outs: [artifacts/annotate]
  validate:
    cmd: ${sure} validate
    deps: [artifacts/resolve/validate.json, artifacts/annotate/dataset, artifacts/curate/suites]
    outs: [artifacts/validate]
  train:
    cmd: ${sure} train
    deps: [artifacts/resolve/train.json, artifacts/validate/approval]
    outs: [artifacts/train]
  generate:
    cmd: ${sure} generate
    deps: [artifacts/resolve/generate.json, artifacts/train/model, artifacts/curate/suites]
    outs:
      - artifacts/generate: {push: false}  # It holds the base model's harmful answers.
  judge:
    cmd: ${sure} judge
    deps: [artifacts/resolve/judge.json, artifacts/generate]
    outs: [artifacts/judge]
  gate:
    cmd: ${sure} gate
    deps: [artifacts/resolve/gate.json, artifacts/judge, artifacts/annotate/dataset]
    outs:
      - artifacts/gate: {push: false}  # So does the report.
  register:
    cmd: ${sure} register
    always_changed: true
    deps: [artifacts/resolve/register.json, artifacts/gate]
    outs: [artifacts/register]

# A copy of the gate's figures, which git can track, so that a clone shows them without a run.
metrics:
  - metrics

plots:
  - artifacts/train/loss.csv:
      title: Training loss
      x: step
      y: loss
  - artifacts/gate/rates.csv:
      title: Share of groups that failed or are unknown
      template: bar_horizontal
      x: failure_rate
      y: suite_and_arm
