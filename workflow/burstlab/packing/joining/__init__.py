"""Adding one study's measurements to another: `import study`."""
