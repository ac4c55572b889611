import type { NewSessionResponse, SessionConfigOption } from '@agentclientprotocol/sdk';

/** What an agent says of a session's model. */
export interface ModelChoice {
  /** Null if it does not say. */
  current: string | null;
  /** Empty if it takes any name. */
  available: string[];
  /** The config option that switches it. With none, `session/set_model` does. */
  configId?: string;
}

/** What agents sent before ACP had config options, as some still do. */
interface ModelState {
  currentModelId: string;
  availableModels: { modelId: string }[];
}

export function modelOption(options?: SessionConfigOption[] | null): ModelChoice | undefined {
  const option = options?.find(({ id, category }) => category === 'model' || id === 'model');
  if (option?.type !== 'select') return undefined;
  const available = option.options.flatMap((one) => ('group' in one ? one.options : one)).map(({ value }) => value);
  return { current: option.currentValue, available, configId: option.id };
}

export function modelChoice({
  configOptions,
  models,
}: NewSessionResponse & { models?: ModelState }): ModelChoice | undefined {
  const listed = models && {
    current: models.currentModelId,
    available: models.availableModels.map(({ modelId }) => modelId),
  };
  return modelOption(configOptions) ?? listed ?? undefined;
}
