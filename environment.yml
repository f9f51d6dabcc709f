# From the checkout: conda env create -f environment.yml. The dependencies are those of pyproject.toml.
name: xaikit
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  - pip
  - pip:
      - --constraint requirements.lock
      - --editable .[dev]
