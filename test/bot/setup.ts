import { online, setUp } from '../support/setup.ts';
import { createBotWorld } from './world.ts';

export const setUpBot = (options = {}) => setUp(options, createBotWorld);
export const botOnline = (options = {}) => online(options, createBotWorld);
