// The run's data. Only the index is read at once; the rest is unpacked when it is first shown.

const clips = run.shown_clips;
const clipsById = new Map(clips.map((clip, index) => [clip.clip, Object.assign(clip, { index })]));

async function unpack(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const packedTraces = once(() => block("stories").split("\n"));
// Gives its traces, and its final captions if the run has them.
const tracesOf = (clip) => unpack(packedTraces()[clip.index]);

const loadAtlas = once(async () => {
  const { concepts, reasons, sentences, forms } = await unpack(block("atlas"));
  learnForms(forms);
  const byName = new Map(concepts.map((concept) => [concept.name, concept]));
  return { concepts, byName, sentences, reasons: new Map(Object.entries(reasons)) };
});

const labelsOf = (id) => clipsById.get(id)?.labels ?? [];

// Null if the clip has none.
function picture(clip) {
  const data = pictures()[clip.index];
  if (!data) return null;
  const [tag, type] = run.frames > 1 ? ["div.picture.film", "png"] : ["div.picture", "jpeg"];
  return html(tag, html("img", { src: `data:image/${type};base64,${data}`, alt: "" }));
}

function samplingNotice() {
  const notes = [];
  if (clips.length < run.clips) {
    notes.push(
      `This page holds a sample of ${number(clips.length)} of the run's ${counted(run.clips, "clip")}.`,
    );
  }
  if (run.shown_iterations.length < run.iterations.length) {
    notes.push(
      `It shows ${run.shown_iterations.length} of the ${run.iterations.length} iterations.`,
    );
  }
  if (!notes.length) return null;
  const command = html("code", "capsprout inspect");
  return html("p.notice.small", notes.join(" "), " ", command, " shows the rest.");
}
