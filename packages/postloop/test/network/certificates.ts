import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

/** Makes a certificate authority in `directory` with openssl, and returns a function that issues certificates. */
export function authority(directory: string, name: string) {
  const make = (file: string, ...options: string[]) => {
    const [key, cert] = ['key', 'pem'].map((ending) => join(directory, `${file}.${ending}`));
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'.split(' ');
    const files = ['-keyout', key, '-out', cert];
    execFileSync('openssl', [...request, '-subj', `/CN=${file}`, ...files, ...options], { stdio: 'pipe' });
    return { key, cert };
  };
  const root = make(name);
  const issue = (holder: string, altName = 'IP:127.0.0.1') => {
    const extensions = ['-addext', `subjectAltName=${altName}`, '-addext', 'basicConstraints=CA:FALSE'];
    const { key, cert } = make(`${name}-${holder}`, '-CA', root.cert, '-CAkey', root.key, ...extensions);
    return { key: readFileSync(key), cert: readFileSync(cert), ca: readFileSync(root.cert) };
  };
  return { file: root.cert, issue };
}
