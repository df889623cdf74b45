# docs/paper.md gives each source's credit and licence, and discusses the results.
sources:
  voice_gender:
    url: https://raw.githubusercontent.com/primaryobjects/voice-gender/ae0e4b9f7453d311212654924829069ca0c64dd6/voice.csv
    digest: sha256:6daada01287eecec665f41b7bfff6fab1078ee86963363f5d5fa2c6e9483be71
  stanford_cars:
    url: https://github.com/fmejbah/car_dataset1/archive/2ac6920297f51277ac4e24afd231c46d35077831.tar.gz
    include: ["cars_train/*.jpg", cars_meta.mat, train_perfect_preds.txt]
    select: stanford_cars:used_files
    digest: sha256:dd7e317d7109c97398cf0821c4af300a3741119c726ea9200340998ba7d93c53
  grocery:
    url: https://github.com/marcusklasson/GroceryStoreDataset/archive/fc80ba90f803d79d0383df52c5a4ac5de99ff6fc.tar.gz
    include:
      - LICENSE
      - dataset/train/Packages/*/*/*.jpg
      - dataset/val/Packages/*/*/*.jpg
      - dataset/test/Packages/*/*/*.jpg
    digest: sha256:e2e2f62230401e36884701595a1d3f2d44123d5254b65cdcc7f77c6789251f38
  fsdd:
    url: https://github.com/Jakobovski/free-spoken-digit-dataset/archive/26eb9aaf76e81b692f806f9140c2d2777410d7a1.tar.gz
    include: ["recordings/*.wav"]
    digest: sha256:04e1baae96c6a26e39c623f2b01d0182ddae627ba0ac02a3cdc17ba2af99fd9b

datasets:
  frequency_gender:
    description: The paper's table, rebuilt from Kory Becker's voice data, and unscaled as in the paper.
    published: frequency_gender
    path: data/raw/voice_gender/voice.csv
    features: {extractor: table}
    labels:
      a: {column: meanfreq, bins: [0.08, 0.12, 0.16, 0.20, 0.24, 0.28]}
      b: label
  frequency_gender_no_centroid:
    description: The same without the column that repeats meanfreq, and standardised.
    path: data/raw/voice_gender/voice.csv
    features: {extractor: table, drop: [centroid]}
    labels:
      a: {column: meanfreq, bins: [0.08, 0.12, 0.16, 0.20, 0.24, 0.28]}
      b: label
    scaling: standard
  brand_type:
    description: Stanford Cars (Krause et al. 2013), standing in for the paper's Brand-Type.
    path: data/raw/stanford_cars
    features: {extractor: resnet50_avgmax, swap_red_blue: true}
    labels: {reader: "stanford_cars:read_labels", a: brand, b: type}
  brand_type_resnet18:
    description: The same cars.
    path: data/raw/stanford_cars
    features: {extractor: resnet18, swap_red_blue: true}
    labels: {reader: "stanford_cars:read_labels", a: brand, b: type}
  brand_type_dinov2:
    description: The same cars.
    path: data/raw/stanford_cars
    features: {extractor: facebook/dinov2-small, swap_red_blue: true}
    labels: {reader: "stanford_cars:read_labels", a: brand, b: type}
  grocery:
    description: Packages from the Grocery Store Dataset (Klasson, Zhang and Kjellström 2019).
    path: data/raw/grocery
    features: {extractor: resnet18}
    labels:
      regex: 'dataset/(?P<split>\w+)/Packages/(?P<type>[^/]+)/(?P<brand>God-Morgon|[^-]+)-.*'
      a: brand
      b: type
      split: split
  spoken_digits:
    description: The Free Spoken Digit Dataset. These features say little about the digit.
    path: data/raw/fsdd
    features: {extractor: acoustic19}
    labels: {pattern: "recordings/{digit}_{speaker}_*.wav", a: digit, b: speaker}
    scaling: standard
  spoken_digits_logmel:
    description: The same clips.
    path: data/raw/fsdd
    features: {extractor: logmel}
    labels: {pattern: "recordings/{digit}_{speaker}_*.wav", a: digit, b: speaker}
    scaling: standard

methods:
  dsml: {n_rounds: 10, adjustment: 1.05}
  independent: {}
  cooccurrence: {}
  stacking: {}
  mlknn: {}
  mlrbf: {}
  bpmll: {scaling: standard}
  ranksvm: {scaling: standard}
  dsml_scaled_one_hot: {method: dsml, one_hot_scale: auto}
  joint: {}

evaluation: {folds: 5, seed: 0}

studies:
  frequency_gender: {}
  brand_type: {}
