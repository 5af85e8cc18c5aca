export const CONNECT = "yuuki:connect";
export const SEND = "yuuki:send";
export const LINES = "yuuki:lines";
export const END = "yuuki:end";
