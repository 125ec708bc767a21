// Drives Netron: open a drawing, colour it, select and report clicks. The window and the browser's controls both use it.
"use strict";

const READABLE_ZOOM = 0.7;

class Viewer {
  // `tell(kind, text)` hears: drawn, failed, node and tensor.
  constructor(view, tell) {
    this.view = view;
    this.tell = tell;
    this.nodes = new Map();
    this.wanted = this.drawn = this.selected = null;
    this.busy = this.picking = false;
    view.error = async (error) => {
      this.error = error.message;
    };
    leaveOutFarEdges(view._worker);
    this.afterLayout("render");
    this.afterLayout("refresh");
    this.onActivate("showNodeProperties", (node) => node.outputs.flatMap((output) => output.value).find((v) => v.name));
    this.onActivate("showConnectionProperties", (value) => value);
    document.addEventListener("keydown", (event) => this.onKey(event));
    document.getElementById("target").setAttribute("aria-label", "Graph");
  }

  // `nodes` says for each drawn node which of the user's it stands for, and where it runs.
  async show(url, nodes) {
    this.wanted = { url, nodes };
    if (this.busy) {
      if (url !== this.opening) this.abandonLayout();
      return;
    }
    this.busy = true;
    while (this.wanted) {
      const job = this.wanted;
      this.wanted = this.error = null;
      this.nodes = new Map(job.nodes.map((node) => [node.name, node]));
      if (job.url === this.drawn) {
        this.paint();
      } else {
        await this.open(job.url);
      }
    }
    this.busy = false;
    this.tell(this.drawn ? "drawn" : "failed", this.drawn ?? this.error ?? "Netron cannot read it.");
  }

  async open(url) {
    const zoom = this.view.target?.zoom;
    const isUsersZoom = zoom !== undefined && zoom !== this.fittedZoom;
    this.opening = url;
    this.drawn = null;
    if ((await this.view.host._openModel(url, "model.onnx", document.title)) === "" && this.view.target) {
      this.drawn = url;
      this.frame(isUsersZoom ? zoom : null);
      await this.reveal();
    }
  }

  // Shows the whole of a small graph, and the start of a large one as far out as its operators can be read.
  frame(usersZoom) {
    const graph = this.view.target;
    const container = document.getElementById("target");
    const whole = Math.min(container.clientWidth / graph._width, container.clientHeight / graph._height);
    graph.zoom = usersZoom ?? Math.min(1, Math.max(whole, READABLE_ZOOM));
    if (usersZoom === null) this.fittedZoom = graph.zoom;

    const room = container.getBoundingClientRect();
    const shapes = [...document.querySelectorAll("#canvas .graph-node, #canvas .graph-input")];
    const boxes = shapes.map((shape) => shape.getBoundingClientRect());
    if (!boxes.length) return;
    const top = boxes.reduce((least, box) => Math.min(least, box.top), Infinity);
    const middles = boxes.filter((box) => box.top < top + room.height).map((box) => box.left + box.width / 2);
    middles.sort((a, b) => a - b);
    const [first, last] = [middles[0], middles.at(-1)];
    const middle = last - first < room.width * 0.9 ? (first + last) / 2 : middles[middles.length >> 1];
    container.scrollBy({ left: middle - room.left - room.width / 2, top: top - room.top - 24, behavior: "instant" });
  }

  abandonLayout() {
    const worker = this.view._worker;
    const resolve = worker._resolve;
    if (resolve) {
      worker._resolve = worker._reject = undefined;
      worker.cancel(true);
      resolve({ type: "cancel" });
    }
  }

  // Selects everything that stands for one of the user's nodes.
  async select(origin) {
    this.selected = origin;
    if (this.drawn && !this.busy) await this.reveal();
  }

  async reveal() {
    const { view } = this;
    const matches = (node) => this.selected !== null && this.nodes.get(node.name)?.origin === this.selected;
    if (!view.activeTarget.nodes.some(matches)) {
      const path = pathTo(view.model.modules[0], matches);
      if (path) await view._updateTarget(view.model, path);
    }
    if (view._sidebar.identifier === "node") view._sidebar.close();
    view.target?.scrollTo(view.target.select(view.activeTarget.nodes.filter(matches)), "instant");
  }

  paint(graph = this.view.target) {
    for (const [node, shape] of graph?._table ?? []) {
      if (shape.class !== "graph-node" || !shape.element) continue;
      const drawn = node.type?.name ? this.nodes.get(node.name) : undefined;
      if (drawn?.place) shape.element.dataset.place = drawn.place;
      else delete shape.element.dataset.place;
      if (drawn?.mark) shape.element.dataset.mark = drawn.mark;
      else delete shape.element.dataset.mark;
      if (Number.isInteger(drawn?.heat)) shape.element.dataset.heat = drawn.heat;
      else delete shape.element.dataset.heat;
      for (const block of shape.blocks) if (block.target) this.paint(block.target);
    }
  }

  pick(picking) {
    this.picking = picking;
    document.documentElement.classList.toggle("picking", picking);
  }

  find() {
    this.view.find();
  }

  // Without a call to this, the page follows the system.
  setDark(dark) {
    this.darkRules ??= [...document.styleSheets]
      .flatMap((sheet) => [...sheet.cssRules])
      .filter((rule) => rule.media?.mediaText.includes("prefers-color-scheme: dark"));
    for (const rule of this.darkRules) rule.media.mediaText = dark ? "all" : "not all";
  }

  // Netron takes the canvas out of the page while it exports, which loses the scroll position.
  async export(file) {
    const container = document.getElementById("target");
    const { scrollLeft, scrollTop } = container;
    await this.view.export(file);
    container.scrollTo(scrollLeft, scrollTop);
  }

  afterLayout(method) {
    const original = this.view[method].bind(this.view);
    this.view[method] = async (...args) => {
      const result = await original(...args);
      if (this.view.target) {
        this.paint();
        drawStubs(this.view.target);
        replaceCjkBrackets();
      }
      return result;
    };
  }

  onActivate(method, tensorOf) {
    const original = this.view[method].bind(this.view);
    this.view[method] = (item, ...rest) => {
      if (this.picking) {
        const tensor = tensorOf(item);
        if (tensor) this.tell("tensor", tensor.name);
        return;
      }
      original(item, ...rest);
      if (method === "showNodeProperties") {
        this.selected = this.nodes.get(item.name)?.origin ?? null;
        this.tell("node", item.name);
        const shape = this.view.target.find(item);
        if (shape) this.view.target.scrollTo([shape.element], "instant"); // the properties may have covered it
      }
    };
  }

  onKey(event) {
    const command = event.ctrlKey || event.metaKey;
    if (!this.view.target || event.altKey || (!command && event.target.matches("input, select"))) return;
    const zoom = { "+": "zoomIn", "=": "zoomIn", "-": "zoomOut", 0: "resetZoom" }[event.key];
    const action = command && event.key === "f" ? "find" : zoom;
    if (action) {
      event.preventDefault();
      this.view[action]();
    }
  }
}

// Netron's stack of open graphs, innermost first, down to the one that holds a matching node.
function pathTo(graph, matches) {
  const here = { target: graph, signature: null };
  if (graph.nodes.some(matches)) return [here];
  for (const node of graph.nodes) {
    for (const argument of [...(node.attributes ?? []), ...(node.blocks ?? [])]) {
      const path = argument.type === "graph" && argument.value && pathTo(argument.value, matches);
      if (path) return [...path, here];
    }
  }
  return null;
}

// Shapes stand in brackets that only CJK fonts have.
function replaceCjkBrackets() {
  for (const span of document.querySelectorAll(".node-argument tspan")) {
    const text = span.textContent;
    if (text.includes("\u3008")) span.textContent = text.replace("\u3008", " \u27e8").replace("\u3009", "\u27e9");
  }
}

// Inside the window, Qt provides the channel.
if (window.qt) {
  window.netronStarted.then((view) => {
    new QWebChannel(qt.webChannelTransport, ({ objects: { bridge } }) => {
      window.viewer = new Viewer(view, (kind, text) => bridge.tell(kind, text));
      view.host.save = undefined; // hides the button that saves a tensor
      view.host.export = async (_file, blob) => {
        const reader = new FileReader();
        reader.onload = () => bridge.tell("picture", reader.result.slice(reader.result.indexOf(",") + 1));
        reader.readAsDataURL(blob);
      };
      window.exportPicture = (file) => viewer.export(file).catch((error) => bridge.tell("no-picture", `${error}`));
      bridge.tell("ready", "");
    });
  });
}
