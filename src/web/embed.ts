import "./chat/element.tsx";
