"""Writes tests/fixtures/arrays with the programs that users save features with.

pip install numpy h5py safetensors && python scripts/array_fixtures.py
"""

from pathlib import Path

import h5py
import numpy as np
from safetensors.numpy import save_file

OUT = Path(__file__).parent.parent / "tests" / "fixtures" / "arrays"
CLIPS = {"007": np.array([[3.0, 4.0], [0.0, -2.0]]), "b": np.array([5.0, 0.0])}
STREAMS = {
    "007/image": CLIPS["007"],
    "007/audio": np.array([[1.0, 0.0], [0.0, 1.0], [0.0, 1.0]]),
    "007/regions": np.array([[2.0, 0.0], [0.0, 2.0], [-2.0, 0.0]]),
    "b/image": CLIPS["b"],
    "b/regions": np.ones((2, 2, 2)),
}


def place(name: str) -> Path:
    (OUT / name).parent.mkdir(parents=True, exist_ok=True)
    return OUT / name


def main() -> None:
    for clip, array in CLIPS.items():
        np.save(place(f"npy/{clip}.avi.npy"), np.asfortranarray(array))
        np.savez_compressed(place(f"npz/{clip}.npz"), features=array.astype("f2")[None])
    np.savez(place("all.npz"), **CLIPS)
    save_file({clip: array.astype("f4") for clip, array in CLIPS.items()}, place("all.safetensors"))
    with h5py.File(place("all.h5"), "w") as file:
        file.update({clip: array.astype("f4") for clip, array in CLIPS.items()})
    with h5py.File(place("chunked.hdf5"), "w", libver="latest") as file:
        for clip, array in CLIPS.items():
            file.create_dataset(clip, data=array.astype("f2"), compression="gzip", shuffle=True)
    with h5py.File(place("streams.h5"), "w") as file:
        file.update(STREAMS)
    for name, array in STREAMS.items():
        clip, stream = name.split("/")
        np.save(place(f"streams/{stream}/{clip}.npy"), array)


if __name__ == "__main__":
    main()
