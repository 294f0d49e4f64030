// Lays one request out in order of time: a lane for each thread, for its awaits and for its spans.

import { isWait } from "./aggregate.js";

/** @import { Frame } from "../wire/messages.js" */
/** @import { Request } from "./feeds.js" */

/**
 * Times are nanoseconds from the request's start. `stack` is leaf first, and empty for time on a
 * thread that no sample fell in. `span` is the id of a span that has a profile of its own.
 * @typedef {{ start: number, end: number, label: string, kind: string, stack: Frame[], span?: string }} Block
 */

/** @typedef {{ title: string, blocks: Block[] }} Lane */

/**
 * Spans that overlap go into lanes of their own.
 * @param {Request} request
 */
function spanLanes({ transaction }) {
  /** @type {Lane[]} */
  const lanes = [];
  for (const { offset, duration, name, spanId } of transaction.spans) {
    const block = {
      start: offset,
      end: offset + duration,
      label: name,
      kind: "native",
      stack: [],
      span: spanId,
    };
    const free = lanes.find(({ blocks }) => blocks[blocks.length - 1].end <= offset);
    if (free) free.blocks.push(block);
    else lanes.push({ title: "Span", blocks: [block] });
  }
  return lanes;
}

/**
 * A wait ends in a frame that says only that it is one, so a caller is named too: the nearest in the
 * program's own language, as all its waits end in the same few functions of the C library.
 * @param {Frame[]} stack
 */
function labelOf(stack) {
  const [leaf] = stack;
  const caller = stack.find(({ kind }) => kind === "managed") ?? stack[1];
  return caller && isWait(leaf) ? `${caller.name} ${leaf.name}` : leaf.name;
}

/**
 * @param {Block[]} blocks in order of time
 * @param {number} time
 */
function cutAt(blocks, time) {
  while (blocks.length && blocks[blocks.length - 1].start >= time) blocks.pop();
  const last = blocks.at(-1);
  if (last) last.end = Math.min(last.end, time);
}

/**
 * What is drawn of a thread's samples: the parts that lie in its slices. Both lists are in order.
 * @param {Block[]} blocks
 * @param {Block[]} slices
 */
function within(blocks, slices) {
  let first = 0;
  return blocks.flatMap((block) => {
    const parts = [];
    while (slices[first]?.end <= block.start) first++;
    for (let i = first; slices[i]?.start < block.end; i++) {
      const [start, end] = [
        Math.max(block.start, slices[i].start),
        Math.min(block.end, slices[i].end),
      ];
      parts.push({ ...block, start, end });
    }
    return parts;
  });
}

/**
 * The samples of each thread, end to end. Equal ones in a row are one block. The time of a wait is
 * exact, so it cuts short the samples before it, which only stand for their length.
 * @param {Request} request
 */
function sampledBlocks({ profile }) {
  /** @type {Map<number, Block[]>} */
  const byThread = new Map();
  const rows = [...profile.stack.keys()].sort((a, b) => profile.offset[a] - profile.offset[b]);

  for (const row of rows) {
    const stack = profile.stacks[row].map((number) => profile.frames[number]).reverse();
    const { id } = profile.threads[profile.thread[row]];
    if (!id && stack[0].kind !== "await") continue;

    const blocks = byThread.get(id) ?? [];
    if (isWait(stack[0])) cutAt(blocks, profile.offset[row]);

    const last = blocks.at(-1);
    const start = Math.max(profile.offset[row], last?.end ?? 0);
    const end = start + profile.weight[row];
    const label = labelOf(stack);
    const slack = isWait(stack[0]) ? 0 : profile.weight[row] / 2;
    if (last?.label === label && start - last.end <= slack && id) last.end = end;
    else blocks.push({ start, end, label, kind: stack[0].kind, stack });
    byThread.set(id, blocks);
  }
  return byThread;
}

/**
 * @param {Request} request
 * @returns {Lane[]}
 */
export function lanesOf(request) {
  const sampled = sampledBlocks(request);
  /** @type {Map<number, Block[]>} */
  const slices = new Map();
  for (const { offset, duration, thread } of request.transaction.slices) {
    const block = { start: offset, end: offset + duration, label: "", kind: "marker", stack: [] };
    if (!slices.get(thread)?.push(block)) slices.set(thread, [block]);
  }

  const ids = [...new Set([...slices.keys(), ...sampled.keys()])].filter(Boolean);
  const threads = ids.map((id) => {
    const name = request.profile.threads.find((thread) => thread.id === id)?.name ?? "";
    const own = slices.get(id)?.sort((a, b) => a.start - b.start);
    const blocks = sampled.get(id) ?? [];
    return {
      title: `${id} ${name}`.trim(),
      blocks: own ? [...own, ...within(blocks, own)] : blocks,
    };
  });
  const awaits = sampled.get(0);
  return [
    ...threads,
    ...(awaits ? [{ title: "Awaiting", blocks: awaits }] : []),
    ...spanLanes(request),
  ];
}
