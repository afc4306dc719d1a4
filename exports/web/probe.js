// The page with which `verify` runs an export in a browser. It posts each photo's scores back as it gets them.

const post = (path, body) => fetch(path, { method: "POST", body });

try {
  const questions = await (await fetch("questions")).json();
  const { load } = await import("./site/vqa.js");
  const model = await load();
  await model.selfTest();
  const milliseconds = [];
  for (const [index, ofPhoto] of questions.entries()) {
    const photo = await (await fetch(`photos/${index}`)).blob();
    const started = performance.now();
    const scores = [];
    for (const question of ofPhoto) {
      if (scores.push(await model.scores(photo, question)) === 1) milliseconds.push(performance.now() - started);
    }
    await post("scores", new Blob(scores));
  }
  const { uaFullVersion: version } = await navigator.userAgentData.getHighEntropyValues(["uaFullVersion"]);
  await post("end", JSON.stringify({ milliseconds, version }));
} catch (error) {
  await post("end", JSON.stringify({ error: error.message }));
}
