import { requireKnownProject } from '../config/project.ts';
import { stopDaemon } from '../daemon/lifetime.ts';

export async function stop(): Promise<void> {
  console.log(
    (await stopDaemon(requireKnownProject())) ? 'Stopped.' : 'Teams Presence is not running in this project.',
  );
}
