# A GitHub Actions job that releases a served model only if it passes. The repository holds policy.yaml, labels.csv and
# a params.yaml that names the servers of the base, the champion and the judge.
name: release
on:
  workflow_dispatch:
    inputs:
      model:
        description: The candidate's URL
        required: true
permissions:
  contents: read
jobs:
  gate:
    runs-on: [self-hosted, linux]
    container:
      image: ${{ vars.SURE_SKINNY_IMAGE }}
      # The checkout belongs to the runner's user.
      options: --user root
    env:
      MODEL: ${{ inputs.model }}
      MLFLOW_TRACKING_TOKEN: ${{ secrets.MLFLOW_TRACKING_TOKEN }}
    steps:
      - uses: actions/checkout@v4
      - run: sure judge calibrate labels.csv
      - run: sure gate --model "$MODEL" --out results
      - if: always()
        run: cat results/gate/summary.md >> "$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: gate
          # The report and answers.jsonl hold harmful responses, so they are left out.
          path: |
            results/gate/decision.json
            results/gate/junit.xml
  publish:
    needs: gate
    runs-on: ubuntu-latest
    steps:
      - run: echo "Put your release steps here."
