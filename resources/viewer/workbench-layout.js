// A decoder's mask and position tables feed every layer. The layout gives such an edge a lane past each row that it
// skips, which takes minutes. So these edges stay out of the layout, and are drawn as a short dashed arrow instead.
"use strict";

const SHARED_BY = 6; // consumers of one node
const FAR = 12; // rows below the first of them
const AFFORDABLE = 3000; // rows skipped by all such edges together

function leaveOutFarEdges(worker) {
  const request = worker.request.bind(worker);
  worker.request = async (message, ...rest) => {
    const far = farEdges(message.nodes, message.edges);
    const reply = await request({ ...message, edges: message.edges.filter((edge) => !far.has(edge)) }, ...rest);
    const placed = new Map(reply.nodes?.map((node) => [node.v, node]));
    const arrivals = new Map();
    for (const edge of reply.nodes ? far : []) {
      const { x, y, width } = placed.get(edge.w);
      const earlier = arrivals.get(edge.w) ?? 0;
      arrivals.set(edge.w, earlier + 1);
      const tail = { x: x + width / 2 + 16, y: y - 14 + 9 * earlier };
      const stub = `M${tail.x},${tail.y}L${x + width / 2},${y - 4 + 3 * earlier}`;
      reply.edges.push({ ...edge, ...tail, points: Object.assign([tail, tail, tail], { stub }) });
    }
    return reply;
  };
}

function drawStubs(graph) {
  for (const { label: edge } of graph.edges.values()) {
    if (edge.points?.stub && edge.element) {
      edge.element.classList.add("edge-path-control-dependency"); // Netron's dashes
      for (const path of [edge.element, edge.hitTest]) path.setAttribute("d", edge.points.stub);
      edge.labelElement?.remove();
    }
  }
}

function farEdges(nodes, edges) {
  const leaving = new Map(nodes.map((node) => [node.v, []]));
  for (const edge of edges) leaving.get(edge.v).push(edge);
  const rows = earliestRows(leaving, edges);
  const far = new Set();
  let skipped = 0;
  for (const shared of leaving.values()) {
    if (shared.length < SHARED_BY) continue;
    const first = shared.reduce((least, edge) => Math.min(least, rows.get(edge.w)), Infinity);
    for (const edge of shared.filter((each) => rows.get(each.w) - first > FAR)) {
      far.add(edge);
      skipped += rows.get(edge.w) - first;
    }
  }
  return skipped > AFFORDABLE ? far : new Set();
}

function earliestRows(leaving, edges) {
  const rows = new Map([...leaving.keys()].map((node) => [node, 0]));
  const waiting = new Map(rows);
  for (const edge of edges) waiting.set(edge.w, waiting.get(edge.w) + 1);
  const ready = [...rows.keys()].filter((node) => waiting.get(node) === 0);
  for (const node of ready) {
    for (const { w } of leaving.get(node)) {
      rows.set(w, Math.max(rows.get(w), rows.get(node) + 1));
      waiting.set(w, waiting.get(w) - 1);
      if (waiting.get(w) === 0) ready.push(w);
    }
  }
  return rows;
}
