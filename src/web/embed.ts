export { type GetToken, MandateChat, type RunNews } from "./chat/element.tsx";
