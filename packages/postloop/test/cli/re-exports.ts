export { Echo, Subject as Renamed } from './actors.js';
