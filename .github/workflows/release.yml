name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --profile dist --out dist
      - name: Try the wheel, and archive the binary that it carries
        env:
          TARGET: ${{ matrix.target }}
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          # maturin sees a pyo3 that is never built, and ties the wheel to one Python. The binary needs none.
          "$RUNNER_TEMP/venv/bin/pip" install wheel
          "$RUNNER_TEMP/venv/bin/wheel" tags --python-tag py3 --abi-tag none --remove dist/*.whl
          "$RUNNER_TEMP/venv/bin/pip" install dist/*.whl
          "$RUNNER_TEMP/venv/bin/callcost" run scenarios
          mkdir archives
          cp "$RUNNER_TEMP/venv/bin/callcost" .
          tar -czf "archives/callcost-$GITHUB_REF_NAME-$TARGET.tar.gz" callcost LICENSE README.md
          cp dist/*.whl archives/
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: archives

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: archives
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd archives
          sha256sum -- * > ../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --generate-notes ./* ../SHA256SUMS
