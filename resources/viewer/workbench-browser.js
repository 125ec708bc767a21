// In the system browser there is no window around the graph, so the page brings the views, the legend and the list.
"use strict";

const POLL_MS = 700;
const OPERATORS_SHOWN = 3;

// Strings become text nodes, whatever they hold.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function getJson(name) {
  return (await fetch(name)).json();
}

class Controls {
  constructor(view) {
    this.viewer = window.viewer = new Viewer(view, (kind, text) => this.hear(kind, text));
    this.news = { revision: null, selected: null };
    this.views = element("select", { ariaLabel: "View", onchange: () => this.draw() });
    for (const name of ["status", "legend", "summary", "details", "list"]) {
      this[name] = element("div", { id: `workbench-${name}` });
    }
    this.status.role = this.details.role = "status";
    const button = (text, onclick) => element("button", { onclick }, text);
    const save = (type) => button(type.toUpperCase(), () => this.viewer.export(`${this.job.title}.${type}`));
    const tools = element("div", { id: "workbench-tools" }, this.views, button("Find", () => this.viewer.find()));
    tools.append(save("png"), save("svg"));
    const parts = [tools, this.status, this.legend, this.summary, this.list, this.details];
    document.body.append(element("aside", { id: "workbench-panel" }, ...parts));
    document.documentElement.classList.add("with-panel");
  }

  async follow() {
    for (;;) {
      const before = this.news;
      try {
        this.news = await getJson("news.json");
        if (this.news.revision !== before.revision) this.showJob(await getJson("job.json"));
      } catch {
        this.status.textContent = "The preview has ended. What is drawn stays.";
        return;
      }
      if (this.news.selected !== before.selected) this.choose(this.news.selected);
      await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    }
  }

  showJob(job) {
    this.job = job;
    document.title = job.title;
    const chosen = this.views.selectedOptions[0]?.text;
    this.views.replaceChildren(...job.views.map(({ key, label }) => new Option(label, key, false, label === chosen)));
    this.summary.textContent = job.summary;
    this.list.replaceChildren(...job.groups.map((group) => this.groupRow(group)));
    this.details.replaceChildren();
    this.draw();
  }

  groupRow(group) {
    const [first] = group;
    const operators = [...new Set(group.map((fallback) => fallback.op))];
    const names = operators.slice(0, OPERATORS_SHOWN).join(", ") + (operators.length > OPERATORS_SHOWN ? "…" : "");
    const title = element("b", {}, `${group.length} × ${names}${first.planned ? ", by plan" : ""}`);
    const summary = element("summary", { onclick: () => this.choose(first.node) }, title, element("br"), first.reason);
    const nodes = [...new Set(group.map((fallback) => fallback.node))];
    const rows = nodes.map((node) => element("button", { onclick: () => this.choose(node) }, node));
    return element("details", {}, summary, ...rows);
  }

  async draw() {
    const key = this.views.value;
    this.status.textContent = key ? "Drawing…" : "No model is open.";
    const drawing = key ? await getJson(`${key}.json`).catch(() => ({ error: "The preview has ended." })) : {};
    if (key !== this.views.value) return;
    document.documentElement.classList.toggle("blank", !drawing.nodes);
    if (drawing.error) this.status.textContent = drawing.error;
    if (!drawing.nodes) return;
    this.note = drawing.note;
    const entries = drawing.nodes.some((node) => node.place) ? Object.entries(this.job.legend) : [];
    this.legend.replaceChildren(...entries.map(([place, [name]]) => element("span", { className: place }, name)));
    this.viewer.show(`${key}.onnx`, drawing.nodes);
  }

  hear(kind, text) {
    if (kind === "node") this.explain(this.viewer.nodes.get(text));
    else this.status.textContent = kind === "drawn" ? this.note : text;
  }

  choose(origin) {
    this.viewer.select(origin);
    this.explain(origin === null ? undefined : { origin, place: null });
  }

  explain(node) {
    const fallback = this.job.groups.flat().find((each) => each.node === node?.origin);
    const lines = [this.job.legend[fallback ? "cpu" : node?.place]?.[1], fallback?.reason, fallback?.advice];
    const paragraphs = lines.filter(Boolean).map((line) => element("p", {}, line));
    this.details.replaceChildren(...(paragraphs.length ? [element("b", {}, node.origin), ...paragraphs] : []));
  }
}

window.netronStarted.then((view) => new Controls(view).follow());
