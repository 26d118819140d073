"""The files server: find, read and change files in granted folders."""
