"""Web exports: a static site with a JavaScript module, which answers on the visitor's device."""
