import { createHash } from 'node:crypto';
import { attach, PNG } from '../files/world.ts';

/** Numbered lines that only this name gives, so that a lost piece or another file's content shows. */
const linesOf = (name, count) => Array.from({ length: count }, (_, n) => `${n},${name}\n`).join('');
const CONTENTS = {
  png: (name) => Buffer.concat([PNG, createHash('sha256').update(name).digest()]),
  csv: (name) => Buffer.from(linesOf(name, 5)),
  log: (name) => Buffer.from(linesOf(name, 2000)),
};

/** The files that the agent posts, and those that people attach. Each is named after its instruction. */
export function filesIn(world) {
  const { sim } = world;
  const ending = world.chance('files').deck({ png: 1, csv: 1, log: 1 });
  const [filesOut, filesIn] = [[], []];
  function create(list, stem) {
    const kind = ending();
    list.push({ name: `${stem}.${kind}`, content: CONTENTS[kind](stem) });
    return list.at(-1);
  }
  sim.onRequest(({ path, status }) => {
    const isForFiles = /\/(drives|shares|sharepoint)\/|filesFolder$/.test(path);
    if (isForFiles && (status === 0 || status >= 400)) world.fileTroubles.push(world.now());
  });

  return {
    /** The step that posts a new file. */
    posting(task) {
      const { name, content } = create(filesOut, task);
      world.write(`out/${name}`, content);
      return attach(`out/${name}`);
    },

    attachment(task, from, channel) {
      const { name, content } = create(filesIn, `${task}-in`);
      world.count('file attached');
      return sim.file(name, content, { from, channel });
    },

    witnessed: () => ({ filesOut, filesIn }),
  };
}
