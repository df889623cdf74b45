# The same in every workspace: settings belong in params.yaml.
vars:
  - sources: {}
  - studies: {}

stages:
  link:
    desc: Point at the installed code, so that DVC sees edits and upgrades
    cmd: dsml stage link
    # Only running dsml can show which installation is on the PATH.
    always_changed: true
    outs:
      - .dsml/code: {cache: false}

  plan:
    desc: Check params.yaml, and write down the settings and code behind each stage
    cmd: dsml stage plan
    deps: [params.yaml, .dsml/code/dsml, .dsml/code/pipeline]
    outs:
      # `persist` keeps the plan out of DVC's run cache, which would turn its links into copies.
      - .dsml/plan: {cache: false, persist: true}

  fetch:
    foreach: ${sources}
    do:
      cmd: dsml stage fetch ${key}
      deps:
        - .dsml/plan/fetch/${key}.json
      params:
        - sources.${key}
      outs:
        - data/raw/${key}
        - data/raw/${key}.json

  extract:
    foreach: ${datasets}
    do:
      cmd: dsml stage extract ${key}
      deps:
        - .dsml/plan/extract/${key}.json
        - ${item.path}
      outs:
        - data/features/${key}

  table:
    foreach: ${datasets}
    do:
      cmd: dsml stage table ${key}
      deps:
        - .dsml/plan/table/${key}.json
        - ${item.path}
        - data/features/${key}
      params:
        - datasets.${key}.features
        - datasets.${key}.labels
      outs:
        - data/tables/${key}.parquet
        - data/tables/${key}.left_out.csv

  audit:
    foreach: ${datasets}
    do:
      cmd: dsml stage audit ${key}
      deps:
        - .dsml/plan/audit/${key}.json
        - data/features/${key}
        - data/tables/${key}.parquet
      params:
        - evaluation
      outs:
        - data/results/${key}/folds.parquet
        - data/results/${key}/audit.json

  evaluate:
    matrix:
      dataset: ${datasets}
      method: ${methods}
    cmd: dsml stage evaluate ${item.dataset} ${item.method}
    deps:
      - .dsml/plan/evaluate/${item.dataset}/${item.method}.json
      - data/features/${item.dataset}
      - data/tables/${item.dataset}.parquet
      - data/results/${item.dataset}/folds.parquet
    params:
      - methods.${item.method}
    outs:
      - data/results/${item.dataset}/methods/${item.method}.parquet
    metrics:
      - reports/${item.dataset}/${item.method}.json: {cache: false}
    plots:
      - reports/${item.dataset}/confusion/${item.method}.json:
          template: .dsml/confusion.json
          title: ${item.dataset}, ${item.method}
          x: predicted
          y: actual

  study:
    foreach: ${studies}
    do:
      cmd: dsml stage study ${key}
      deps:
        - .dsml/plan/study/${key}.json
        - data/features/${key}
        - data/tables/${key}.parquet
        - data/results/${key}/folds.parquet
      params:
        - studies.${key}
      outs:
        - data/results/${key}/study.json

  train:
    foreach: ${datasets}
    do:
      cmd: dsml stage train ${key}
      deps:
        - .dsml/plan/train/${key}.json
        - data/features/${key}
        - data/tables/${key}.parquet
        - data/results/${key}/folds.parquet
      outs:
        - data/models/${key}.dsml
        - data/models/${key}.out_of_fold.parquet

  report:
    cmd: dsml stage report
    deps: [.dsml/plan/report.json, data/tables, data/results]
    outs:
      - reports/index.html
      - reports/tables.tex
      - reports/tables.md: {cache: false}
