<?xml version="1.0" encoding="UTF-8"?>
<repomd xmlns="http://linux.duke.edu/metadata/repo" xmlns:rpm="http://linux.duke.edu/metadata/rpm">
  <revision>1798554204</revision>
  <data type="primary">
    <checksum type="sha512">938b8298e5c2bcf61a2e759689cc857c9587b7472de0f0247e1b2d9a5fd5322f6dd51f57754319876f9c2418dce4f42b5658fb41d6bb70fe3536a20e0d8654d6</checksum>
    <open-checksum type="sha512">3c23d0171da45ccf7ac49d6182175570d1c348e3eb02f25aa1d6924b16e13211d63a1ad8854d3adc7db9d97a5fdc3ec61c76edd9abdfd703adcaed354fdbf386</open-checksum>
    <location href="repodata/primary.xml.xz"/>
    <timestamp>1798554204</timestamp>
    <size>844</size>
    <open-size>2419</open-size>
  </data>
  <data type="filelists">
    <checksum type="sha512">3ed10768ef40e9a5700119f6484f54e6b587f7690bd9acaf4646b104d5df61817951503837a9dd029d8ee479a3121ae8edcba3cabe8c2ecc80cd0c07cdfd1464</checksum>
    <open-checksum type="sha512">3dc54ee123712f61f4cd0dd32e8277d98595f29d795fd1f6f0e58a87c508bfd63114a5bde184f0625f219dabe317ef4fcf94fcaab708e4ddd10f63408caec777</open-checksum>
    <location href="repodata/filelists.xml.xz"/>
    <timestamp>1798554204</timestamp>
    <size>492</size>
    <open-size>718</open-size>
  </data>
  <data type="other">
    <checksum type="sha512">3ebe86f917391e0ccfb7a821f7e0b05787a1833675ab96c134cb856a176b6d4d3e5cdb7301db3f3c40ff586ce4be4f629fa5976e1ba5cd801c30c2816fc3af57</checksum>
    <open-checksum type="sha512">b2b46d772853dcd055ae4341896e96889c63d064331a7defe04a80b47f546f746ed587fae27033c44375d222e0d0f5abcca7345e6dd3e84c0d23f4effdc3d71b</open-checksum>
    <location href="repodata/other.xml.xz"/>
    <timestamp>1798554204</timestamp>
    <size>444</size>
    <open-size>609</open-size>
  </data>
</repomd>
