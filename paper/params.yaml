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
  calligraphy:
    url: &calligraphy_url https://github.com/neil-zt/calligraphy-community/archive/f098221767ccf46a56dfde325c60563de1f11f1d.tar.gz
    include: &calligraphers
      - LICENSE
      - "趙孟頫 */*/*.gif"
      - "虞世南 */*/*.gif"
      - "張即之 */*/*.gif"
      - "智永 */*/*.gif"
      - "顏真卿 */*/*.gif"
      - "柳公權 */*/*.gif"
      - "王鐸 */*/*.gif"
      - "傅山 */*/*.gif"
      - "米芾 */*/*.gif"
      - "王羲之 */*/*.gif"
      - "何紹基 */*/*.gif"
      - "金農 */*/*.gif"
      - "鄭石如 */*/*.gif"
      - "伊秉綬 */*/*.gif"
    select: calligraphy:paper_size
    digest: sha256:e63cbc37f8f9e7159065340db47daa758b143e328f3543b976bb2367daa2ea58
  calligraphy_100:
    url: *calligraphy_url
    mirror: calligraphy
    include: *calligraphers
    select: calligraphy:first_100
    digest: sha256:1a89c995803f4c807befc306f19a6d763d2d64fb49df1b9d795e0507f63d25b9
  emodb:
    url: https://github.com/sylaschacko/voice-emotion-analysis/archive/4b0f64c947b84beb43c8b1a7e7a6597a04902f02.tar.gz
    include: ["wav/*.wav"]
    digest: sha256:0ecdd151aa36305750deae3fa85ba63d64f3f54b65d6252ccaa378c3bd0ad8ff
  set_cards:
    url: https://github.com/tomwhite/set-game/archive/bd047ece2f07e483f39fa41ba1170d9afd9a768c.tar.gz
    include: ["data/train-v2/labelled/*/*.jpg"]
    select: set_cards:even_sample
    digest: sha256:68243609218acface6f00c11fb883eda0f94ac663db8648f6ab01c6722ba9585
datasets:
  # The paper's three data sets, or their stand-ins, under all methods.
  frequency_gender:
    description: The paper's table, rebuilt from Kory Becker's voice data, and unscaled as in the paper.
    published: frequency_gender
    path: data/raw/voice_gender/voice.csv
    features: {extractor: table}
    labels: &voice_labels
      a: {column: meanfreq, bins: [0.08, 0.12, 0.16, 0.20, 0.24, 0.28]}
      b: label
  brand_type:
    description: Stanford Cars (Krause et al. 2013), standing in for the paper's Brand-Type.
    path: data/raw/stanford_cars
    features: {extractor: vgg16, swap_red_blue: true}
    labels: &car_labels {reader: "stanford_cars:read_labels", a: brand, b: type}
  calligrapher_font:
    description: >-
      Characters collected by zhuojg, standing in for the paper's Calligrapher-Font. Each
      calligrapher writes one script, and picture sizes differ by calligrapher.
    path: data/raw/calligraphy
    features: {extractor: dense_sift}
    labels: &calligraphy_labels
      regex: '(?P<calligrapher>[^ /]+) (?:[^ /]+ )?(?P<script>[^ /]+)/.*'
      a: calligrapher
      b: script
    only: [dsml, independent, cooccurrence, stacking, mlknn, mlrbf, bpmll, ranksvm, dsml_default, joint]

  # Other data and other features, under our two main methods.
  frequency_gender_no_centroid:
    description: The voice table without the column that repeats meanfreq, and standardised.
    path: data/raw/voice_gender/voice.csv
    features: {extractor: table, drop: [centroid]}
    labels: *voice_labels
    scaling: standard
    only: &main_methods [dsml_default, joint]
  brand_type_resnet18:
    description: The same cars, with the last layer of ResNet-18.
    path: data/raw/stanford_cars
    features: {extractor: resnet18, swap_red_blue: true}
    labels: *car_labels
    only: *main_methods
  brand_type_layers:
    description: The same cars, with every layer of ResNet-18.
    path: data/raw/stanford_cars
    features: {extractor: resnet18, layers: all, swap_red_blue: true}
    labels: *car_labels
    only: *main_methods
  brand_type_dinov2:
    description: The same cars, with every layer of DINOv2-small.
    path: data/raw/stanford_cars
    features: {extractor: facebook/dinov2-small, layers: all, swap_red_blue: true}
    labels: *car_labels
    only: *main_methods
  brand_type_best:
    description: The same cars, with the settings of `dsml add --best` on a CPU.
    path: data/raw/stanford_cars
    features:
      extractor: google/siglip-base-patch16-224
      layers: all
      embedding: true
      precision: int8
      swap_red_blue: true
    labels: *car_labels
    only: *main_methods
  grocery:
    description: Packages from the Grocery Store Dataset (Klasson, Zhang and Kjellström 2019).
    path: data/raw/grocery
    features: {extractor: resnet18}
    labels: &grocery_labels
      regex: 'dataset/(?P<split>\w+)/Packages/(?P<type>[^/]+)/(?P<brand>God-Morgon|[^-]+)-.*'
      a: brand
      b: type
      split: split
    only: *main_methods
  grocery_layers:
    description: The same packages, with every layer of ResNet-18.
    path: data/raw/grocery
    features: {extractor: resnet18, layers: all}
    labels: *grocery_labels
    only: *main_methods
  grocery_dinov2:
    description: The same packages, with every layer of DINOv2-small.
    path: data/raw/grocery
    features: {extractor: facebook/dinov2-small, layers: all}
    labels: *grocery_labels
    only: *main_methods
  grocery_best:
    description: The same packages, with the settings of `dsml add --best` on a CPU.
    path: data/raw/grocery
    features:
      {extractor: google/siglip-base-patch16-224, layers: all, embedding: true, precision: int8}
    labels: *grocery_labels
    only: *main_methods
  calligraphy_100_layers:
    description: 100 characters by each calligrapher, with every layer of ResNet-18.
    path: data/raw/calligraphy_100
    features: {extractor: resnet18, layers: all}
    labels: *calligraphy_labels
    only: *main_methods
  calligraphy_100_dinov2:
    description: The same characters, with every layer of DINOv2-small.
    path: data/raw/calligraphy_100
    features: {extractor: facebook/dinov2-small, layers: all}
    labels: *calligraphy_labels
    only: *main_methods
  calligraphy_100_best:
    description: The same characters, with the settings of `dsml add --best` on a CPU.
    path: data/raw/calligraphy_100
    features:
      {extractor: google/siglip-base-patch16-224, layers: all, embedding: true, precision: int8}
    labels: *calligraphy_labels
    only: *main_methods
  spoken_digits:
    description: The Free Spoken Digit Dataset. These features say little about the digit.
    path: data/raw/fsdd
    features: {extractor: acoustic19}
    labels: &digit_labels {pattern: "recordings/{digit}_{speaker}_*.wav", a: digit, b: speaker}
    scaling: standard
    only: *main_methods
  spoken_digits_logmel:
    description: The same clips, with log-mel statistics.
    path: data/raw/fsdd
    features: {extractor: logmel}
    labels: *digit_labels
    scaling: standard
    only: *main_methods
  emodb:
    description: The Berlin Database of Emotional Speech (Burkhardt et al. 2005), on unseen speakers.
    path: data/raw/emodb
    features: {extractor: logmel}
    labels: &emodb_labels
      # The look-ahead captures the speaker's number a second time, to be renamed to a gender.
      regex: 'wav/(?=(?P<gender>\d\d))(?P<speaker>\d\d)...(?P<emotion>[A-Z])\w\.wav'
      a:
        column: emotion
        rename: {W: anger, L: boredom, E: disgust, A: fear, F: happiness, T: sadness, "N": neutral}
      b:
        column: gender
        rename:
          {"03": male, "10": male, "11": male, "12": male, "15": male,
           "08": female, "09": female, "13": female, "14": female, "16": female}
      group: speaker
    scaling: standard
    only: *main_methods
  emodb_best:
    description: The same clips, with the settings of `dsml add --best`.
    path: data/raw/emodb
    features: {extractor: openai/whisper-base, layers: all}
    labels: *emodb_labels
    scaling: standard
    only: *main_methods
  set_cards:
    description: Cards of the game Set, photographed by Tom White. They have four label sets.
    path: data/raw/set_cards
    features: {extractor: resnet18, layers: all}
    labels:
      # The first two parts of a file's name are the photo that the card was cut from.
      regex: '.*/(?P<number>\d)-(?P<colour>\w+)-(?P<shading>\w+)-(?P<shape>\w+?)s?/(?P<photo>[^_]+_[^_]+)_.*'
      sets: [number, colour, shading, shape]
      group: photo
    only: [independent, joint]

methods:
  dsml: {variant: paper, n_rounds: 10, adjustment: 1.05}
  independent: {variant: paper}
  cooccurrence: {variant: paper}
  stacking: {variant: paper}
  mlknn: {}
  mlrbf: {}
  bpmll: {scaling: standard}
  ranksvm: {scaling: standard}
  dsml_default: {method: dsml}
  dsml_scaled_one_hot: {method: dsml, one_hot_scale: auto}
  joint: {}

evaluation: {folds: 5, seed: 0}

# A study fits DSML ten times per fold, which is too slow for calligrapher_font.
studies:
  frequency_gender: {}
  brand_type: {}
