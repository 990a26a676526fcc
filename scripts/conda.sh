# Sourced by the scripts that install programs from conda-forge.

# conda_create FOLDER PACKAGE...
conda_create() {
    local tool
    for tool in micromamba mamba conda; do
        if command -v $tool > /dev/null; then
            $tool create --yes --quiet --override-channels --channel conda-forge --prefix "$@" >&2
            return
        fi
    done
    echo "error: this needs micromamba, mamba or conda: https://conda-forge.org/download" >&2
    return 1
}
