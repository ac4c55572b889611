// Two things that Wine 8 lacks: the keep-alive option, without which every fetch fails, and junctions.
const fs = require('node:fs');

process.binding('tcp_wrap').TCP.prototype.setKeepAlive = () => 0;

const { symlinkSync } = fs;
fs.symlinkSync = (target, path, type) => {
  if (type === 'junction') fs.cpSync(target, path, { recursive: true });
  else symlinkSync(target, path, type);
};
require('node:module').syncBuiltinESMExports();
