// Makes Linux refuse what Windows refuses: to remove a file that we hold open, or a child's working directory.
import fs from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';

const { rmSync } = fs;

fs.rmSync = (path, options) => {
  const children = fs.readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  const links = [
    ...fs.readdirSync('/proc/self/fd').map((fd) => `/proc/self/fd/${fd}`),
    ...children.map((pid) => `/proc/${pid}/cwd`),
  ];
  const held = links.filter((link) => fs.existsSync(link)).map((link) => fs.readlinkSync(link));
  const busy = held.find((file) => `${file}/`.startsWith(`${path}/`));
  if (busy) throw new Error(`EBUSY: ${busy}`);
  rmSync(path, options);
};
syncBuiltinESMExports();
