export default function instant() {
  return new Date().toISOString();
}
