# %% [markdown]
# # From class folders to a DataFrame
#
#     python examples/folders_to_dataframe.py CLASS_FOLDERS NEW_CLIPS RUN
#
# The `# %%` lines make cells of this file in VS Code, and in Jupyter with Jupytext.

# %%
import sys

import capsprout
import pandas as pd

class_folders, new_clips, run = sys.argv[1:]

# %% Train. Running this again resumes, and does nothing once the run is finished.
capsprout.train(videos=class_folders, out=run)
print(pd.DataFrame(capsprout.iterations(run))[["iteration", "loss", "named", "kept"]])

# %% What it taught itself: each clip's best pseudo sentence.
sentences = pd.DataFrame(capsprout.pseudo_sentences(run))
print(sentences[sentences["rank"] == 1][["clip", "sentence"]].head())

# %% Caption new clips, and read the least certain first.
captions = pd.DataFrame(capsprout.Model.load(run).caption(new_clips))
print(captions.sort_values("confidence")[["id", "label", "confidence", "caption"]].to_string())
