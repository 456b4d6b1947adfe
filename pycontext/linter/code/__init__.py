"""The front end for Python, JavaScript and TypeScript. It never imports or runs them."""
