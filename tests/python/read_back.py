"""Prints, as JSON, what TensorBoard and pycocotools read.

read_back.py LOG_FOLDER COCO_FILE
"""

import contextlib
import json
import sys

from pycocotools.coco import COCO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

board = EventAccumulator(sys.argv[1]).Reload()
scalars = {
    tag: [[event.step, event.value] for event in board.Scalars(tag)]
    for tag in board.Tags()["scalars"]
}
with contextlib.redirect_stdout(sys.stderr):
    coco = COCO(sys.argv[2])
captions = {
    coco.loadImgs(image)[0]["file_name"]: [
        annotation["caption"] for annotation in coco.loadAnns(coco.getAnnIds(image))
    ]
    for image in coco.getImgIds()
}
print(json.dumps({"scalars": scalars, "captions": captions}))
