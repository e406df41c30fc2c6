/** Downloads a file. Its URL has the page's origin, so its type is one that a browser never renders. */
export function saveFile(download: string, content: BlobPart): void {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download }).click();
  URL.revokeObjectURL(href);
}
