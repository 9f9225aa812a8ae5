# A tag such as v0.1.0 publishes binaries, an image and the chart under this repository's name.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  versions:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - uses: actions/checkout@v5
      - id: names
        name: Check that the tag, the crates and the chart agree
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -Fx "version = \"$version\"" Cargo.toml
          grep -Fx "version: $version" charts/toolgate/Chart.yaml
          grep -Fx "appVersion: $version" charts/toolgate/Chart.yaml
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  # Each architecture builds natively, since the build precompiles the sandbox for its target.
  build:
    needs: versions
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ${{ needs.versions.outputs.image }}:${{ needs.versions.outputs.version }}-${{ matrix.arch }}
      ARCHIVE: toolgate-${{ needs.versions.outputs.version }}-linux-${{ matrix.arch }}.tar.gz
    steps:
      - uses: actions/checkout@v5
      - name: Build the image, and take the binary from it
        run: |
          docker build --file deploy/Dockerfile --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker run --rm "$IMAGE" crds | diff - crds/crds.yaml
          docker cp "$(docker create "$IMAGE"):/usr/local/bin/toolgate" toolgate
          .github/archive.sh toolgate "$ARCHIVE"
      - name: Push the image
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          docker push "$IMAGE"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.arch }}
          path: ${{ env.ARCHIVE }}

  publish:
    needs: [versions, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      IMAGE: ${{ needs.versions.outputs.image }}
      VERSION: ${{ needs.versions.outputs.version }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with:
          pattern: binary-*
          path: dist
          merge-multiple: true
      - name: Join the images under one tag
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$IMAGE:$VERSION" \
            "$IMAGE:$VERSION-amd64" "$IMAGE:$VERSION-arm64"
      - name: Push the chart, pointing at that image
        run: |
          yq --inplace '.image.repository = strenv(IMAGE)' charts/toolgate/values.yaml
          helm package charts/toolgate --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/toolgate-$VERSION.tgz" "oci://${IMAGE%/*}/charts"
      - name: Make the release
        working-directory: dist
        run: |
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes -- * ../SHA256SUMS
