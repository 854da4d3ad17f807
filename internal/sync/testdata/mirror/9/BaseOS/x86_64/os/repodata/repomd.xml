<?xml version="1.0" encoding="UTF-8"?>
<repomd xmlns="http://linux.duke.edu/metadata/repo" xmlns:rpm="http://linux.duke.edu/metadata/rpm">
  <revision>1798554204</revision>
  <data type="primary">
    <checksum type="sha256">34f51ce760612a7ed18f1a057e88ca2169df9979a2513b447f226920db00b6b7</checksum>
    <open-checksum type="sha256">61bf92d1bdfb3a7c2ddb604ce52361e9d3225b34700b03cdab7e1e2f460844e9</open-checksum>
    <location href="repodata/primary.xml.gz"/>
    <timestamp>1798554204</timestamp>
    <size>884</size>
    <open-size>4430</open-size>
  </data>
  <data type="filelists">
    <checksum type="sha256">4773d564ba1e6acfdbe08f64c4d7d54ae1f087d3155a718d3c4be2381b529386</checksum>
    <open-checksum type="sha256">191c5b1017c334719a51ed9939e1a3e309f5c7ecfa834872b2ab50ab5d0dfea9</open-checksum>
    <location href="repodata/filelists.xml.gz"/>
    <timestamp>1798554204</timestamp>
    <size>441</size>
    <open-size>1045</open-size>
  </data>
  <data type="other">
    <checksum type="sha256">be76d77532c7d5ebbc46119e730bba5a01d8e1be1ac08647f1b32f423ebfa60a</checksum>
    <open-checksum type="sha256">2ef4ab0c1a2639ddf7bbb087283622d24a03e22ae0f2744ca269e272002b5c99</open-checksum>
    <location href="repodata/other.xml.gz"/>
    <timestamp>1798554204</timestamp>
    <size>382</size>
    <open-size>831</open-size>
  </data>
</repomd>
